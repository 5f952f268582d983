/* The stacks between which a runtime switches one thread, as Go's does. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef enum {
	STACK_TASK,   /* of the goroutine that the thread runs */
	STACK_SYSTEM, /* for the runtime's own work, and for C code */
	STACK_SIGNAL,
	STACK_KIND_COUNT,
} StackKind;

/* All zeros if the thread has no such stack, or it is not known. */
typedef struct {
	uint64_t low, top;
	uint64_t left_sp; /* where the thread last left it, if that is known; stale while it is on it */
} ThreadStack;

typedef struct {
	ThreadStack of[STACK_KIND_COUNT];
	uint64_t task_pc; /* where the task goes on, with its `left_sp` */
} ThreadStacks;

static inline bool thread_stack_holds(const ThreadStack *stack, uint64_t address)
{
	return address >= stack->low && address < stack->top;
}
