/* Reads an ELF file's symbol tables, and the ranges of its code. */
#pragma once

#include "module/go_table.h"

typedef struct {
	GBytes *entries; /* each of the three may be NULL */
	GBytes *names;
	GBytes *versions; /* two bytes for each entry */
	bool dynamic;
	bool damaged;

	/* Set by elf_symbols_next(). */
	Elf64_Sym entry;
	const char *name;
	size_t visited;
} ElfSymbols;

ElfSymbols elf_symbols_static(const ElfFile *file);

/* Also finds the table in an image that has no section headers. */
ElfSymbols elf_symbols_dynamic(const ElfFile *file);

/* Go's table of functions, which survives stripping; empty for NULL. */
ElfSymbols elf_symbols_from_go(const GoTable *table);
void elf_symbols_clear(ElfSymbols *symbols);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ElfSymbols, elf_symbols_clear)

/* False past the end. `name` becomes NULL if it lies outside the table of names. */
bool elf_symbols_get(const ElfSymbols *symbols, size_t index, Elf64_Sym *entry, const char **name);

static inline bool elf_symbols_next(ElfSymbols *symbols)
{
	return elf_symbols_get(symbols, symbols->visited++, &symbols->entry, &symbols->name);
}

/* The value of a DT_ tag in the dynamic segment; `otherwise` if it has no such entry. */
uint64_t elf_dynamic_value(const ElfFile *file, uint64_t tag, uint64_t otherwise);

/* A range map of the addresses that hold code. */
GArray *elf_code_ranges(const ElfFile *file);
