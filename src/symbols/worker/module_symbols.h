/* Everything known about the names in one ELF module: DWARF first, then symbol tables. */
#pragma once

#include "module/module.h"
#include "symbols/worker/query.h"

/* How much of a module is read. Each step down leaves out a library that a file can crash. */
typedef enum { TRUST_ALL, TRUST_SYMBOLS, TRUST_NOTHING } Trust;

typedef struct ModuleSymbols ModuleSymbols;

/* `module` must have an ELF file. It and `options` must outlive the result. */
ModuleSymbols *module_symbols_new(Module *module, const SymbolOptions *options, Trust trust);
void module_symbols_free(ModuleSymbols *symbols);

SymbolAnswer module_symbols_answer(ModuleSymbols *symbols, const SymbolQuery *query);

/* module+0xSTART */
char *unnamed_code_label(const Module *module, uint64_t start);
