/* What the probes of all plans have to tell. */
#pragma once

#include "probe/plan/plan.h"
#include "probe/plan/reading.h"

/* After an attempt to place a plan. `failure` is why none of it could be, or NULL. */
void results_note_placement(Plan *plan, const char *failure, bool came_late, bool came_back);

/* False, with the reason, if no function that starts the recording, or stops it, can be probed;
 * or if all that was asked for is in modules that can have no probes. */
bool results_check_plans(const GPtrArray *plans, GError **error);

/* Likewise, if no allocator can have a probe. */
bool results_check_allocators(const GPtrArray *plans, GError **error);

/* Adds a reading of each probe that has news, which then has none. */
void results_take_changed(const GPtrArray *plans, Readings *readings);
