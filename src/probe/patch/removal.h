/* Removes probes from a process. It uses only the areas' own headers, so it also removes what a
 * killed cgattach left. */
#pragma once

#include "trace/hooks.h"

/* Asks whether the process has jumps to the areas outside its code, once that is restored. */
typedef struct {
	bool (*has_other_jumps)(const void *context, const StopWorld *world);
	const void *context;
} RemovalCheck;

/* Restores the code, and unmaps the areas unless a thread still needs them. False if some code
 * still jumps to probes. `check` may be NULL. Sets `is_vacated` if no thread is left in an area. */
bool removal_run(StopWorld *world, const RemovalCheck *check, bool *is_vacated);
