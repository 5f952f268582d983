/* What probes must know of Julia's threads: which task each runs, and where they wait for the
 * collector. These are operations of its Language. */
#pragma once

#include "module/maps.h"
#include "module/runtime/task_layout.h"

/* Not known until Julia has started, nor in a program that loads it with dlopen. */
TaskLayout julia_find_task_layout(void *state, pid_t tid, const Maps *maps);

bool julia_is_safepoint(pid_t tid, const Maps *maps, uint64_t address);
