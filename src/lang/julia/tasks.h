/* How code inside a Julia process finds the task that its thread runs. Memory is read through
 * thread `tid`. */
#pragma once

#include "module/maps.h"
#include "module/runtime/task_stacks.h"

/* From the thread pointer to the variable that points into the running task. 0 until Julia has
 * started, and in a program that embeds it without having that variable itself. */
int64_t julia_find_task_offset(pid_t tid, const Maps *maps);

TaskStacks julia_find_task_stacks(pid_t tid, const Maps *maps);
