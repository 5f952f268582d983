/* A program that replaces its code with a copy loses the probes' jumps, unless the copy was made
 * from memory while they were in. */
#pragma once

#include "probe/patch/instrumentation.h"

/* Whether any jump to the area is still in. `tid` is any of the process's threads. */
bool lost_jumps_any_left(const StubArea *stubs, pid_t tid);

/* Whether a jump is missing from code that `maps` still show as its module's. */
bool lost_jumps_exist(const StubArea *stubs, const Maps *maps, pid_t tid);

/* The same, but it checks just one jump, a different one for each `turn`. */
bool lost_jumps_spot_check(const StubArea *stubs, const Maps *maps, pid_t tid, uint64_t turn);

/* Call at the loader's hook, to tell a module that is reloaded from one whose code was replaced.
 * Returns whether the module has stayed, but has lost all its jumps. */
bool lost_jumps_note_loading(StubArea *stubs, const Maps *maps, pid_t tid);

/* Whether such code has neither a jump nor the bytes that it replaced. */
bool lost_jumps_were_overwritten(const StubArea *stubs, const Maps *maps, pid_t tid);

/* Marks the probes of such jumps as having missed calls, and returns the TASK_ bits of them all.
 * With a stopped `world`, also writes the jumps again where that is safe. */
uint32_t lost_jumps_repair(const StubArea *stubs, const Maps *maps, pid_t tid, StopWorld *world);
