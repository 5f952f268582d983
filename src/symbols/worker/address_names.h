/* Names the code at an address of one ELF module: from DWARF first, then from the symbol tables. */
#pragma once

#include "symbols/base/outline.h"
#include "symbols/worker/module_symbols.h"

/* The result is valid until the next query or address. */
Symbol address_resolve(ModuleSymbols *symbols, uint64_t address, FoldedCall call);

/* Adds the lines and inlined calls of the code from `start` to `end`. */
void address_add_lines(ModuleSymbols *symbols, uint64_t start, uint64_t end, Outline *outline);

/* Adds the name of the function or GOT slot at `address`, if it has one. */
void address_add_label(ModuleSymbols *symbols, uint64_t address, Outline *outline);
