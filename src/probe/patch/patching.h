/* Writes and removes the probes' jumps in a stopped process, once no thread is in their way. */
#pragma once

#include "probe/patch/address_space.h"
#include "probe/plan/emit.h"

/* Whether `bytes` hold the patch, and it is too long for other code to match it by chance. */
bool patching_is_long_jump_in(const AreaPatch *patch, const uint8_t *bytes);

/* Sets `failures`, which is by unit, for the units whose code in memory differs from the file's, or
 * may not be written. */
void patching_check(const StopWorld *world, const Plan *plan, uint64_t bias, const char **failures);

/* Writes the AreaPatches of the area that is in place at `area`, except for units with `failures`,
 * and adds the units that fail now. With `is_fresh`, no thread has run the module's code yet. */
void patching_put_in(StopWorld *world, const Plan *plan, uint64_t bias, uint64_t area,
                     const GArray *patches, bool is_fresh, const char **failures);

/* Restores the code that jumps to these ProbeAreas; with `spares_last`, except patches marked
 * `goes_last`. Leaves `shared`, as from shared_code_list(), alone. False if some jump remains. */
bool patching_take_out(StopWorld *world, const GPtrArray *areas, const GArray *shared,
                       bool spares_last);

/* Moves or runs every thread out of areas whose jumps are gone. False if one is still inside. */
bool patching_evacuate(StopWorld *world, const GPtrArray *areas);
