/* The samples of a time range, with equal ones added up. Filters and metrics work from these, so a
 * change of either takes time for the distinct stacks, not for the length of the recording. */
#pragma once

#include "analysis/amounts.h"
#include "analysis/ownership.h"

typedef struct {
	int64_t from_ns, to_ns; /* as in the filter */
	GArray *sums; /* of ProfileSample, without `time_ns` and `holds`. A few may still be equal. */
	GArray *amounts[METRIC_COUNT], *lists[METRIC_COUNT]; /* private */

	/* Of the whole profile. */
	Ownership *ownership;
	Cost recorded[STATE_COUNT]; /* wall time */
	double recorded_cpu_ns;
	int64_t recorded_until_ns;
	bool exact[METRIC_COUNT]; /* the metric was recorded, with a stack for every item */
} Totals;

/* Fails for a metric that was not recorded, and for a time range on rows that have no times. */
bool totals_check_filter(const Profile *profile, const Filter *filter, GError **error);

/* Uses only the filter's time range. The result is a g_rc_box, which selections share. */
Totals *totals_new(const Profile *profile, const Filter *filter);
void totals_unref(Totals *totals);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Totals, totals_unref)

/* The result of amounts_sum() for a metric, made when first asked for. Empty for a time. */
const GArray *totals_amounts(Totals *totals, const Profile *profile, Metric metric);

/* Likewise, the result of amounts_list(). */
const GArray *totals_list(Totals *totals, const Profile *profile, Metric metric);

#define totals_at(totals, index) (&g_array_index((totals)->sums, ProfileSample, index))

static inline int64_t sample_end_ns(const ProfileSample *sample)
{
	return sample->time_ns + sample->wall_ns;
}

static inline Cost sample_wall_cost(const ProfileSample *sample)
{
	return (Cost){ (double)sample->wall_ns, sample->count };
}

/* What a sample weighs in a metric of time; zero if it does not carry that. Wall time is that of
 * threads, so it leaves out the waits of tasks. */
static inline Cost sample_cost(const ProfileSample *sample, Metric metric)
{
	const MetricInfo *info = &metrics[metric];

	if (!(sample->state == STATE_RUNNING ? info->time.running : info->time.waiting) ||
	    (sample->is_task && info->time.running))
		return (Cost){ 0 };
	return (Cost){ (double)(info->time.waiting ? sample->wall_ns : sample->cpu_ns), sample->count };
}

/* Cuts `sample` down to what lies in the filter's time range; false if nothing does. */
bool sample_clip(const Filter *filter, ProfileSample *sample);

/* The same for the waits of tasks, which are given as a blocked sample. */
bool task_wait_clip(const Filter *filter, const ProfileTaskWait *row, ProfileSample *sample);
