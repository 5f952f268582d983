/* Writes and removes the probes' jumps in a stopped process, once no thread is in their way. */
#pragma once

#include "probe/patch/address_space.h"
#include "probe/plan/emit.h"

/* Sets `failures`, which is by unit, for the units whose code in memory differs from the file's. */
void patching_check(const StopWorld *world, const Plan *plan, uint64_t bias, const char **failures);

/* Writes the jumps to an area that is in place, except for units with `failures`, and adds the
 * units that fail now. With `is_fresh`, no thread has run the module's code yet. */
void patching_put_in(StopWorld *world, const Plan *plan, const LoadAddresses *load,
                     const EmittedArea *emitted, bool is_fresh, const char **failures);

/* Restores the code that jumps to these ProbeAreas; with `spares_last`, except patches marked
 * `goes_last`. False if some jump could not be removed. */
bool patching_take_out(StopWorld *world, const GPtrArray *areas, bool spares_last);

/* Moves or runs every thread out of areas whose jumps are gone. False if one is still inside. */
bool patching_evacuate(StopWorld *world, const GPtrArray *areas);
