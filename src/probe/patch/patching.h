/* Writes and removes jumps in a held process, when no thread can come to harm by it. */
#pragma once

#include "probe/patch/address_space.h"
#include "probe/plan/emit.h"

/* Gives a reason in `failures`, which is by unit, to those whose code is not as in the file. */
void patching_check(const StopWorld *world, const Plan *plan, uint64_t bias, const char **failures);

/* Puts in the jumps of an area that has been written, but for units with `failures`. Others that
 * cannot have them get one. With `is_fresh`, no thread has run the module's code yet. */
void patching_put_in(StopWorld *world, const Plan *plan, const LoadAddresses *load,
                     const EmittedArea *emitted, bool is_fresh, const char **failures);

/* Restores the code that these ProbeArea lead from, but with `spares_last` not the patches that go
 * last. False if some of that still leads to them. */
bool patching_take_out(StopWorld *world, const GPtrArray *areas, bool spares_last);

/* Moves or runs every thread out of such areas, whose jumps are gone. False if one is still in. */
bool patching_evacuate(StopWorld *world, const GPtrArray *areas);
