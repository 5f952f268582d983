/* Names for a stripped Go program. */
#pragma once

#include "symbols/elf/elf_tables.h"

/* Go's table of functions in the form of ELF symbols; empty if the file has none. */
ElfSymbols go_symbols_read(const ElfFile *file);
