/* The table of functions that Go's runtime needs, and that therefore survives stripping. */
#pragma once

#include "symbols/elf_tables.h"

/* The table in the form of ELF symbols. Empty unless the file was built by Go 1.18 or later. */
ElfSymbols go_table_symbols(const ElfFile *file);
