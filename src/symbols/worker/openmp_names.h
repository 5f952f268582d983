/* Names the functions that were outlined for OpenMP after the functions that they came from. gcc's
 * symbols say which that is. Many of clang's do not, and it is found from the code that starts
 * them. */
#pragma once

#include "symbols/dwarf/debug_info.h"
#include "symbols/elf/symbol_table.h"

typedef struct OpenMpNames OpenMpNames;

/* Gives the module's DWARF, or NULL. It is called only when that is needed. */
typedef DebugInfo *DwarfLoader(void *context);

/* `table` is sealed. It and `module` must outlive the result. */
OpenMpNames *openmp_names_new(Module *module, const SymbolTable *table, DwarfLoader *load,
                              void *context);
void openmp_names_free(OpenMpNames *names);

/* Such as "solve [OpenMP region 2]", for a symbol of the table that has an OpenMP role. `parent`,
 * unless NULL, is a better name for the function that it came from. Free it. */
char *openmp_names_format(OpenMpNames *names, const ElfSymbol *symbol, const char *parent);
