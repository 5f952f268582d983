/* Lines and inlined calls from Go's table of functions, for code that has no DWARF. */
#pragma once

#include "module/go_table.h"
#include "symbols/base/symbol.h"

typedef struct {
	const GoTable *table; /* NULL unless Go built the file */
	const ElfFile *file;
	uint64_t func_data; /* the address from which FUNCDATA counts; 0 if it was not found */
} GoLines;

GoLines go_lines_init(const GoTable *table, const ElfFile *file);

/* Sets `frames` to the SymbolFrames of an address, innermost first, with strings that last as long
 * as the table. False, with `frames` unchanged, if no Go function is there. */
bool go_lines_find(const GoLines *lines, uint64_t address, GArray *frames, GoFunction *function);

/* Adds, as uint64_t, the addresses in the function at `start` at which those frames may change. */
void go_lines_add_bounds(const GoLines *lines, uint64_t start, GArray *bounds);
