/* The amounts of stacks in the metrics other than time: bytes, allocations and events. */
#pragma once

#include "analysis/filter.h"

typedef struct {
	uint32_t thread, stack;
	Cost cost;
	double variance; /* of its amount, from sampling */
	int64_t time_ns; /* of its first row, if the metric has times */
} StackAmount;

#define amounts_at(amounts, index) (&g_array_index(amounts, StackAmount, index))

/* Whether an allocation or event at this time is in the filter's range. */
static inline bool filter_covers(const Filter *filter, int64_t time_ns)
{
	return MAX(time_ns, 0) >= filter->from_ns && (!filter->to_ns || time_ns < filter->to_ns);
}

/* A StackAmount for each thread and stack, from the filter's metric and time range. Estimates are
 * scaled to the exact total, and rounded so that they add up to it. */
GArray *amounts_sum(const Profile *profile, const Filter *filter);

/* A StackAmount for each row of the profile, in the order of the recording. They are rounded so
 * that those of one thread and stack add up to what amounts_sum() gives. */
GArray *amounts_list(const Profile *profile, const Filter *filter);

/* The counted total of a metric of the heap; 0 for others, which have none. */
double amounts_exact_total(const Profile *profile, Metric metric);

/* Whether the filter's total was counted, even if its rows are estimated. */
static inline bool filter_has_counted_total(const Filter *filter)
{
	return metrics[filter->metric].source->has_counted_total && !filter_narrows(filter);
}

/* Whether every allocation or event has its stack. Never so for time. */
bool amounts_are_exact(const Profile *profile, Metric metric);
