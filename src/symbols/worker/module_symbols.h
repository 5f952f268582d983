/* Everything known about the names in one ELF module: DWARF first, then symbol tables. */
#pragma once

#include "symbols/symbolizer.h"

/* How much of a module is read. Each step down leaves out a library that a file can crash. */
typedef enum { TRUST_ALL, TRUST_SYMBOLS, TRUST_NOTHING } Trust;

typedef struct ModuleSymbols ModuleSymbols;

/* `module` must have an ELF file. It and `options` must outlive the result. */
ModuleSymbols *module_symbols_new(Module *module, const SymbolOptions *options, Trust trust);
void module_symbols_free(ModuleSymbols *symbols);

/* Results stay valid until the next call of the same function. */
Symbol module_symbols_resolve(ModuleSymbols *symbols, uint64_t address);
SymbolStatus module_symbols_status(ModuleSymbols *symbols);
const char *module_symbols_variable(ModuleSymbols *symbols, uint64_t address); /* may be NULL */

/* These two add to `outline`, and end the life of module_symbols_resolve's results. */
void module_symbols_add_lines(ModuleSymbols *symbols, uint64_t start, uint64_t end,
                              Outline *outline);
void module_symbols_add_label(ModuleSymbols *symbols, uint64_t address, Outline *outline);

/* From the symbol tables alone. Unless `keys` is NULL, names that symbol_may_have_key() rules out
 * stay mangled. This too ends the life of those results. Free it. */
FunctionList *module_symbols_functions(ModuleSymbols *symbols, char *const *keys);

/* The names of inlined functions that `budget_ms` of processor time finds, each once. Likewise. */
GPtrArray *module_symbols_inlined(ModuleSymbols *symbols, unsigned budget_ms);

/* module+0xSTART */
char *unnamed_code_label(const Module *module, uint64_t start);
