#include "analysis/weights.h"

#include <math.h>

#include "analysis/pairs.h"
#include "profile/heap_figures.h"

typedef struct {
	GArray *weights;
	GHashTable *numbers; /* of threads and stacks; NULL to keep every row apart */
	double factor;
} Scale;

static double figure_of(HeapFigures figures, Metric metric)
{
	const double by_metric[METRIC_COUNT] = {
		[METRIC_ALLOC_BYTES] = figures.bytes,       [METRIC_ALLOCS] = figures.blocks,
		[METRIC_LIVE_BYTES] = figures.live_bytes,   [METRIC_PEAK_BYTES] = figures.peak_bytes,
		[METRIC_SHORT_LIVED] = figures.short_lived,
	};

	return by_metric[metric];
}

/* `things` is how many allocations or events the row's samples stand for. A sample that was certain
 * to be taken, as that of a large block is, adds no variance. */
static void weigh(const Scale *scale, Weight row, double things)
{
	GArray *weights = scale->weights;
	double samples = (double)row.cost.samples;

	if (samples == 0)
		return;
	uint32_t at =
	    scale->numbers ? pair_number(scale->numbers, row.thread, row.stack) : weights->len;

	if (at == weights->len)
		g_array_append_vals(weights, &(Weight){ row.thread, row.stack, .time_ns = row.time_ns }, 1);
	row.cost.amount *= scale->factor;
	cost_add(&weights_at(weights, at)->cost, row.cost);
	if (things > samples)
		weights_at(weights, at)->variance +=
		    row.cost.amount * row.cost.amount / samples * (1 - samples / things);
}

static void weigh_events(const Scale *scale, const Profile *profile, const Filter *filter)
{
	for (uint32_t i = 0; i < profile->events->len; i++) {
		const ProfileEvent *event = profile_event(profile, i);
		Cost cost = { (double)event->amount, event->count };

		if (event->metric == filter->metric && filter_covers(filter, event->time_ns))
			weigh(scale, (Weight){ event->thread, event->stack, cost, .time_ns = event->time_ns },
			      cost.amount);
	}
}

static void weigh_allocations(const Scale *scale, const Profile *profile, const Filter *filter)
{
	for (uint32_t i = 0; i < profile->allocations->len; i++) {
		const ProfileAllocation *row = profile_allocation(profile, i);
		Cost cost = { filter->metric == METRIC_ALLOCS ? row->blocks : row->bytes, row->count };

		if (filter_covers(filter, row->time_ns))
			weigh(scale, (Weight){ row->thread, row->stack, cost, .time_ns = row->time_ns },
			      row->blocks);
	}
}

static Cost site_cost(const ProfileHeapSite *site, Metric metric)
{
	if (metric == METRIC_LIVE_BYTES)
		return (Cost){ site->live_bytes, site->live_count };
	if (metric == METRIC_PEAK_BYTES)
		return (Cost){ site->peak_bytes, site->peak_count };
	return (Cost){ site->short_lived, site->short_count };
}

/* The blocks at the peak are not known, so none of those samples counts as certain. */
static double site_blocks(const ProfileHeapSite *site, Metric metric)
{
	return metric == METRIC_LIVE_BYTES   ? site->live_blocks
	       : metric == METRIC_PEAK_BYTES ? INFINITY
	                                     : site->short_lived;
}

static void weigh_sites(const Scale *scale, const Profile *profile, const Filter *filter)
{
	for (uint32_t i = 0; !filter->from_ns && !filter->to_ns && i < profile->heap_sites->len; i++) {
		const ProfileHeapSite *site = profile_heap_site(profile, i);

		weigh(scale, (Weight){ site->thread, site->stack, .cost = site_cost(site, filter->metric) },
		      site_blocks(site, filter->metric));
	}
}

static GArray *collect(const Profile *profile, const Filter *filter, GHashTable *numbers)
{
	Metric metric = filter->metric;
	Scale scale = { g_array_new(FALSE, FALSE, sizeof(Weight)), numbers,
		            metrics[metric].source->has_counted_total
		                ? figure_of(heap_figures_factors(profile), metric)
		                : 1 };

	if (metrics[metric].source->table == FROM_EVENTS)
		weigh_events(&scale, profile, filter);
	else if (metrics[metric].source->table == FROM_HEAP_SITES)
		weigh_sites(&scale, profile, filter);
	else
		weigh_allocations(&scale, profile, filter);
	return scale.weights;
}

/* `owed` carries the error of rounding from one amount to the next. */
static void round_off(double *amount, double *owed)
{
	double wanted = *amount + *owed;

	*amount = wanted > 0 ? round(wanted) : 0;
	*owed = wanted - *amount;
}

GArray *weights_sum(const Profile *profile, const Filter *filter)
{
	g_autoptr(GHashTable) numbers = pair_numbers_new();
	GArray *weights = collect(profile, filter, numbers);
	double owed = 0;

	for (uint32_t i = 0; i < weights->len; i++)
		round_off(&weights_at(weights, i)->cost.amount, &owed);
	return weights;
}

GArray *weights_list(const Profile *profile, const Filter *filter)
{
	g_autoptr(GHashTable) numbers = pair_numbers_new();
	g_autoptr(GArray) unrounded = collect(profile, filter, numbers);
	g_autoptr(GArray) sums = weights_sum(profile, filter);
	g_autofree double *owed = g_new0(double, sums->len + 1);
	GArray *rows = collect(profile, filter, NULL);

	for (uint32_t i = 0; i < sums->len; i++)
		owed[i] = weights_at(sums, i)->cost.amount - weights_at(unrounded, i)->cost.amount;
	for (uint32_t i = 0; i < rows->len; i++) {
		Weight *row = weights_at(rows, i);
		round_off(&row->cost.amount, &owed[pair_number(numbers, row->thread, row->stack)]);
	}
	return rows;
}

double weights_exact_total(const Profile *profile, Metric metric)
{
	return figure_of(heap_figures_exact(profile), metric);
}

bool weights_are_exact(const Profile *profile, Metric metric)
{
	if (metrics[metric].source->table != FROM_EVENTS)
		return metrics[metric].source->has_counted_total && heap_is_fully_recorded(profile) &&
		       !profile->counters.heap_gaps;
	for (uint32_t i = 0; i < profile->events->len; i++) {
		const ProfileEvent *event = profile_event(profile, i);

		if (event->metric == metric && event->amount != event->count)
			return false;
	}
	/* The switches that cgattach causes are left out, but not without error. */
	return profile->counters.lost_events == 0 && metric != METRIC_CONTEXT_SWITCHES;
}
