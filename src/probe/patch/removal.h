/* Removes probes from a process. It uses only the areas' own headers, so it also removes what a
 * killed cgattach left. */
#pragma once

#include "trace/hooks.h"

/* Restores the code, and unmaps the areas unless a thread still needs them. False if some code
 * still jumps to probes. Sets `is_vacated` if no thread is left inside an area. */
bool removal_run(StopWorld *world, bool *is_vacated);
