/* Reads the names in one ELF module: from DWARF first, then from the symbol tables. */
#pragma once

#include "module/module.h"
#include "symbols/worker/query.h"

/* How much of a module is read. TRUST_SYMBOLS avoids libdwarf, and TRUST_NOTHING the demanglers
 * too: a damaged file can crash either. */
typedef enum { TRUST_ALL, TRUST_SYMBOLS, TRUST_NOTHING } Trust;

typedef struct ModuleSymbols ModuleSymbols;

/* `module` must have an ELF file. It and `options` must outlive the result. */
ModuleSymbols *module_symbols_new(Module *module, const SymbolOptions *options, Trust trust);
void module_symbols_free(ModuleSymbols *symbols);

SymbolAnswer module_symbols_answer(ModuleSymbols *symbols, const SymbolQuery *query);

/* module+0xSTART */
char *unnamed_code_label(const Module *module, uint64_t start);
