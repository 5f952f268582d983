#include "analysis/totals.h"

#include <math.h>

#include "profile/contents.h"

/* Rounding each bound by itself makes the parts of adjacent ranges add up to the whole. */
static int64_t part_of(int64_t amount, double from, double to)
{
	return llround((double)amount * to) - llround((double)amount * from);
}

bool sample_clip(const Filter *filter, ProfileSample *sample)
{
	int64_t start = sample->time_ns, end = start + sample->wall_ns;
	int64_t from = MAX(start, filter->from_ns), to = filter->to_ns ? MIN(end, filter->to_ns) : end;

	if (from == start && to == end)
		return start != filter->to_ns || !filter->to_ns;
	if (from >= to)
		return false;
	double first = (double)(from - start) / (double)sample->wall_ns;
	double last = (double)(to - start) / (double)sample->wall_ns;
	sample->count = (uint32_t)part_of(sample->count, first, last);
	sample->cpu_ns = part_of(sample->cpu_ns, first, last);
	sample->time_ns = from;
	sample->wall_ns = to - from;
	return true;
}

/* False if the samples differ in more than their amounts, or the sum would overflow. */
static bool add_to(ProfileSample *sum, const ProfileSample *sample)
{
	if (sum->stack != sample->stack || sum->thread != sample->thread || sum->wait != sample->wait ||
	    sum->state != sample->state || sum->is_task != sample->is_task ||
	    sample->count > UINT32_MAX - sum->count || sample->wall_ns > INT64_MAX - sum->wall_ns ||
	    sample->cpu_ns > INT64_MAX - sum->cpu_ns)
		return false;
	sum->count += sample->count;
	sum->wall_ns += sample->wall_ns;
	sum->cpu_ns += sample->cpu_ns;
	return true;
}

/* The stacks of one thread never collide. */
static uint32_t hash(const ProfileSample *sample)
{
	uint64_t rest = ((uint64_t)sample->thread << 32 | sample->wait) * STATE_COUNT + sample->state;

	return sample->stack + (uint32_t)(rest * UINT64_C(0x9e3779b97f4a7c15) >> 32);
}

bool totals_check_filter(const Profile *profile, const Filter *filter, GError **error)
{
	const char *metric = metrics[filter->metric].name;
	const char *bound = filter->from_ns ? "--from" : filter->to_ns ? "--to" : NULL;

	if (!profile_has_metric(profile, filter->metric)) {
		g_autofree char *option = g_strdelimit(g_strdup(metrics[filter->metric].option), "=", ' ');
		g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE,
		            "%s was not recorded; record with %s", metric, option);
	} else if (bound && !profile_require_time_order(profile, bound, error)) {
		return false;
	} else if (bound && !metrics[filter->metric].source->has_times) {
		g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE,
		            "%s: %s is of the whole recording; for a part of it, use alloc-bytes", bound,
		            metric);
	} else {
		return true;
	}
	return false;
}

bool task_wait_clip(const Filter *filter, const ProfileTaskWait *row, ProfileSample *sample)
{
	/* Like CPU time in a sample, its amount is spread evenly over its window. */
	ProfileSample window = { row->time_ns, row->window_ns, row->wall_ns, .count = row->count };
	if (!sample_clip(filter, &window))
		return false;

	*sample = (ProfileSample){ window.time_ns, window.cpu_ns, 0,
		                       window.count,   row->thread,   row->stack,
		                       row->wait,      STATE_BLOCKED, .is_task = true };
	return true;
}

/* `latest` has, by hash, the last sum that had it. */
static void add_to_sums(Totals *totals, uint32_t *latest, size_t slots, const ProfileSample *sample)
{
	uint32_t *index = &latest[hash(sample) & (slots - 1)];

	if (*index >= totals->sums->len || !add_to(totals_at(totals, *index), sample)) {
		*index = totals->sums->len;
		g_array_append_vals(totals->sums, sample, 1);
	}
}

Totals *totals_new(const Profile *profile, const Filter *filter)
{
	size_t slots = (size_t)2 << g_bit_storage((gulong)profile->stacks->len + profile->threads->len);
	g_autofree uint32_t *latest = g_new0(uint32_t, slots);
	Totals totals = { filter->from_ns, filter->to_ns,
		              .sums = g_array_new(FALSE, FALSE, sizeof(ProfileSample)),
		              .ownership = ownership_new(profile) };

	for (uint32_t i = 0; i < profile->samples->len; i++) {
		const ProfileSample *sample = profile_sample(profile, i);
		ProfileSample part;

		cost_add(&totals.recorded[sample->state], sample_wall_cost(sample));
		totals.recorded_cpu_ns += (double)sample->cpu_ns;
		totals.recorded_until_ns = MAX(totals.recorded_until_ns, sample_end_ns(sample));
		if (filter->from_ns || filter->to_ns) {
			part = *sample;
			if (!sample_clip(filter, &part))
				continue;
			sample = &part;
		}
		add_to_sums(&totals, latest, slots, sample);
	}
	for (uint32_t i = 0; i < profile->task_waits->len; i++) {
		ProfileSample sample;

		if (task_wait_clip(filter, profile_task_wait(profile, i), &sample))
			add_to_sums(&totals, latest, slots, &sample);
	}
	for (Metric metric = 0; metric < METRIC_COUNT; metric++)
		totals.exact[metric] =
		    profile_has_metric(profile, metric) && amounts_are_exact(profile, metric);
	return g_rc_box_dup(sizeof totals, &totals);
}

const GArray *totals_amounts(Totals *totals, const Profile *profile, Metric metric)
{
	Filter filter = { .metric = metric, .from_ns = totals->from_ns, .to_ns = totals->to_ns };

	if (!totals->amounts[metric])
		totals->amounts[metric] = amounts_sum(profile, &filter);
	return totals->amounts[metric];
}

const GArray *totals_list(Totals *totals, const Profile *profile, Metric metric)
{
	Filter filter = { .metric = metric, .from_ns = totals->from_ns, .to_ns = totals->to_ns };

	if (!totals->lists[metric])
		totals->lists[metric] = amounts_list(profile, &filter);
	return totals->lists[metric];
}

static void totals_clear(void *data)
{
	Totals *totals = data;

	for (Metric metric = 0; metric < METRIC_COUNT; metric++) {
		g_clear_pointer(&totals->amounts[metric], g_array_unref);
		g_clear_pointer(&totals->lists[metric], g_array_unref);
	}
	g_array_unref(totals->sums);
	ownership_free(totals->ownership);
}

void totals_unref(Totals *totals)
{
	if (totals)
		g_rc_box_release_full(totals, totals_clear);
}
