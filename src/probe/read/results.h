/* Sums up the probes of all plans: whether they could be placed, and what they have measured. */
#pragma once

#include "probe/plan/plan.h"
#include "probe/read/readings.h"

/* Call after an attempt to place a plan. `failure` is why none of it could be placed, or NULL. */
void results_note_placement(Plan *plan, const char *failure, bool was_placed_late,
                            bool was_placed_again);

/* False, with the reason, if no function for --start-at, or none for --stop-at, can be probed; or
 * if all that was asked for is in modules that can have no probes. */
bool results_check_plans(const GPtrArray *plans, GError **error);

/* False, with the reason, if no allocator can have a probe. */
bool results_check_allocators(const GPtrArray *plans, GError **error);

/* Adds a reading of each probe that has changed, and resets the probe's figures. */
void results_take_changed(const GPtrArray *plans, Readings *readings);
