/* A Go program in a process, and the finding of its runtime's variables without symbols. */
#pragma once

#include "module/go_table.h"
#include "module/maps.h"

typedef struct {
	Module *module;
	const GoTable *table;
	uint64_t bias;
} GoProgram;

/* False if the module has no table of functions that can be read. */
bool go_program_init(GoProgram *program, const CodeMapping *code);

/* The run-time addresses, as uint64_t, of all that a function's code loads, stores or takes the
 * address of, in the order of the code. Empty if the program has no such function. A variable is
 * found by trying each, and checking what is there. */
GArray *go_program_references(const GoProgram *program, const char *function);
