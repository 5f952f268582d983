/* Stalls: times at which a thread was kept from its usual work. docs/reports.md has the rule. */
#pragma once

#include "table/rows.h"

/* The stalls of a whole profile, the longest first. A row's total is its length. A merged profile
 * has none. Of the filter, only --native matters. */
Rows *stalls_find(const Selection *selection);

/* The longest of those stalls that pass the filter and touch its time range, each in its whole
 * length and with the nearest line of the user's own code. */
Rows *rows_stalls(const Selection *selection, const Rows *stalls);

/* One sample, in the form of a stall. */
Row row_of_sample(const Selection *selection, const ProfileSample *sample);
