/* Unwinds a goroutine that is on no thread, and tells what it waits for. Such a stack has only Go's
 * frames, and there can be a hundred thousand of them, so the general unwinder is not used. */
#pragma once

#include "lang/base/task.h"
#include "lang/go/program.h"

/* A copy of a goroutine's stack from its SP up, and where it goes on. */
typedef struct {
	uint64_t pc;
	ByteReader stack;
} ParkedStack;

typedef struct {
	const GoProgram *program;
	GHashTable *sites; /* what the table says of each address that was met */
	GArray *frames;    /* of the latest walk */
} ParkedWalker;

ParkedWalker parked_walker_init(const GoProgram *program);
void parked_walker_clear(ParkedWalker *walker);

/* Whether a goroutine that began at `start_pc` is one of the runtime's own. */
bool parked_is_system(ParkedWalker *walker, uint64_t start_pc);

/* Whether that wait reason is a lock, a channel or the like. */
bool parked_is_recorded(const char *reason);

/* A place like `known`, with its frames, and with its wait if its state is such a reason. */
TaskPlace *parked_place_new(ParkedWalker *walker, const TaskPlace *known, ParkedStack stack);
