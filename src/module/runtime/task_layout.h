/* How code inside a process finds the task that its thread runs, and that task's stack. */
#pragma once

#include <stdint.h>

typedef struct {
	int64_t task_at; /* from the thread pointer to a pointer to the task; 0 if that is not known */
	int64_t low_at, size_at; /* in the task: its stack's lowest address, and its size */
} TaskLayout;
