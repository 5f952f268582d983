/* Tells the user which names an ELF module has, how to get more, and what is wrong with its files.
 */
#pragma once

#include "symbols/worker/module_symbols.h"

/* The result is valid until the next query. */
SymbolStatus module_status(ModuleSymbols *symbols);
