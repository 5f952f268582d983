/* The stubs through which a module calls functions that are bound at run time. */
#pragma once

#include "symbols/elf/elf_tables.h"

typedef struct {
	uint64_t start;
	uint64_t end;
	const char *symbol; /* what it leads to; NULL for code that the stubs share */
} PltStub;

/* Set the two files, which are not owned, and zero the rest. */
typedef struct {
	const ElfFile *file;
	const ElfFile *symbol_file; /* holds the full symbol table */
	GArray *relocations;        /* Elf64_Rela; NULL until an address falls in a stub */
	ElfSymbols dynamic, full;
} Plt;

void plt_clear(Plt *plt);

/* False if `address` is in no section of stubs. */
bool plt_find(Plt *plt, uint64_t address, PltStub *stub);

/* The symbol that the loader puts in the slot at `address` of the global offset table, or NULL. */
const char *plt_find_slot(Plt *plt, uint64_t address);
