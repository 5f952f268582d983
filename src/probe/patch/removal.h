/* Takes probes out of a process, by what their areas say of themselves. */
#pragma once

#include "trace/hooks.h"

/* Restores the code that any cgattach has changed in a process, and unmaps what that added, where
 * no thread needs it. False if some code still leads to probes. `emptied` tells of the rest. */
bool removal_run(StopWorld *world, bool *is_vacated);
