/* Where a thread finds the stack of the task that its runtime has it run. The agent reads it. */
#pragma once

#include <stdint.h>

typedef struct {
	int64_t task_at; /* from the thread pointer to a pointer to the task; 0 if that is not known */
	int64_t low_at, size_at; /* in the task: its stack's lowest address, and its size */
} TaskStacks;
