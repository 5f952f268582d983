/* Lists the functions of a whole ELF module, for probes. The caller frees the results. */
#pragma once

#include "symbols/base/function_list.h"
#include "symbols/worker/module_symbols.h"

/* Those in the symbol tables. See symbol_may_have_key() for `keys`; NULL demangles all names. */
FunctionList *module_list_functions(ModuleSymbols *symbols, char *const *keys);

/* The names of those that were inlined somewhere, as many as `budget_ms` of CPU time finds. */
GPtrArray *module_list_inlined(ModuleSymbols *symbols, unsigned budget_ms);
