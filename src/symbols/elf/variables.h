/* The variables in a module's ELF symbol tables. */
#pragma once

#include "module/elf_file.h"

typedef struct Variables Variables;

/* `debug_file` may be NULL. */
Variables *variables_new(const ElfFile *file, const ElfFile *debug_file);
void variables_free(Variables *variables);

/* `name` or `name+0xOFFSET`, demangled; NULL if no variable covers the link-time address. */
char *variables_describe(const Variables *variables, uint64_t address);
