/* The bounds of functions that have no symbol. They come from the unwind table, or else, as for the
 * hand-written ones in a stripped library, from the machine code. */
#pragma once

#include "module/module.h"
#include "symbols/base/range_map.h"

typedef struct UnnamedCode UnnamedCode;

UnnamedCode *unnamed_code_new(Module *module);
void unnamed_code_free(UnnamedCode *unnamed);

/* The function that holds an address of `section`. That is NULL for an address outside all code;
 * the result is then empty, and starts at the end of the last unwind range. */
Range unnamed_code_find(UnnamedCode *unnamed, const Range *section, uint64_t address);
