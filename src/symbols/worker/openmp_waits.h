/* Names for the places where threads wait in an OpenMP runtime that has been stripped. */
#pragma once

#include "symbols/elf/plt.h"
#include "symbols/elf/symbol_table.h"

/* Whether the module is libgomp, or LLVM's or Intel's runtime, which export libgomp's names too. */
bool openmp_is_runtime(const SymbolTable *table);

/* Such as "[OpenMP spin wait]", if the runtime's code at `address` shows that; else NULL. */
const char *openmp_wait_label(Module *runtime, Plt *plt, uint64_t address);
