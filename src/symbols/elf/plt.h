/* The stubs through which a module calls functions that are bound at run time. */
#pragma once

#include "module/elf_file.h"

typedef struct {
	uint64_t start;
	uint64_t end;
	const char *symbol; /* what it leads to; NULL for code that the stubs share */
} PltStub;

typedef struct Plt Plt;

/* `file`, and `symbols` which holds its full symbol table, must outlive the result. */
Plt *plt_new(const ElfFile *file, const ElfFile *symbols);
void plt_free(Plt *plt);

/* False if `address` is in no section of stubs. */
bool plt_find(Plt *plt, uint64_t address, PltStub *stub);

/* The symbol that the loader puts in the slot at `address` of the global offset table, or NULL. */
const char *plt_find_slot(Plt *plt, uint64_t address);
