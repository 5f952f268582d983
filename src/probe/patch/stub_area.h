/* Puts one module's probes into a process: maps an area, writes the stubs, and patches the code. */
#pragma once

#include "probe/patch/instrumentation.h"

/* Whether placing was tried for the module at `bias`, which has not been reloaded since. `tid` is
 * any of the process's threads. */
bool stub_area_is_placed(const Instrumentation *process, const Plan *plan, uint64_t bias,
                         const Maps *maps, pid_t tid);

/* Places a plan's probes, and records the outcome in each. With `is_fresh`, no thread has run the
 * module's code yet. False, with the reason, if none could be tried. */
bool stub_area_place(Instrumentation *process, StopWorld *world, Plan *plan, uint64_t bias,
                     bool is_fresh, GError **error);
