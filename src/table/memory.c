#include "table/memory.h"

#include <math.h>

#include "analysis/figures.h"
#include "profile/contents.h"
#include "profile/heap_figures.h"

enum { ROWS_MOST = 100, STEP_LEAST_NS = 50000000 };

G_STATIC_ASSERT(G_N_ELEMENTS(((Row){ 0 }).series) == SERIES_COUNT);

bool memory_has(const Profile *profile, MemorySeries series)
{
	if (series == SERIES_RESIDENT)
		return figures_peak_resident(profile) > 0;
	return profile_has_metric(profile, series == SERIES_LIVE ? METRIC_LIVE_BYTES : METRIC_ALLOCS);
}

/* Steps of `step_ns` from `from_ns`, of which the last runs to `to_ns`. */
typedef struct {
	int64_t from_ns, to_ns;
	double step_ns;
	Rows *rows;
} TimeSteps;

static Row *step_at(const TimeSteps *steps, int64_t time_ns)
{
	double index = (double)(time_ns - steps->from_ns) / steps->step_ns;

	return rows_at(steps->rows, (uint32_t)CLAMP(index, 0, steps->rows->array->len - 1));
}

static void raise_steps(const TimeSteps *steps, MemorySeries series, const ProfileGauge *gauge,
                        int64_t until_ns)
{
	int64_t last_ns = MAX(until_ns - 1, gauge->time_ns);

	if (last_ns < steps->from_ns || gauge->time_ns >= steps->to_ns)
		return;
	for (Row *row = step_at(steps, gauge->time_ns); row <= step_at(steps, last_ns); row++)
		row->series[series] = fmax(row->series[series], (double)gauge->value);
}

static void add_gauges(const TimeSteps *steps, const Profile *profile, GaugeKind kind,
                       MemorySeries series)
{
	const ProfileGauge *last = NULL;

	for (uint32_t i = 0; i < profile->gauges->len; i++) {
		const ProfileGauge *gauge = profile_gauge(profile, i);

		if (gauge->kind != kind)
			continue;
		if (last)
			raise_steps(steps, series, last, gauge->time_ns);
		last = gauge;
	}
	if (last)
		raise_steps(steps, series, last, steps->to_ns);
}

static void add_rates(const TimeSteps *steps, const Selection *selection)
{
	const Profile *profile = selection->profile;
	HeapFigures factors = heap_figures_factors(profile);
	Filter range = { .from_ns = steps->from_ns, .to_ns = steps->to_ns };

	for (uint32_t i = 0; i < profile->allocations->len; i++) {
		const ProfileAllocation *allocation = profile_allocation(profile, i);

		if (!filter_covers(&range, allocation->time_ns) ||
		    !selection_admits(selection, allocation->thread, allocation->stack))
			continue;
		Row *row = step_at(steps, allocation->time_ns);
		double seconds = row->total.amount / 1e9;

		row->series[SERIES_BYTE_RATE] += allocation->bytes * factors.bytes / seconds;
		row->series[SERIES_BLOCK_RATE] += allocation->blocks * factors.blocks / seconds;
	}
}

static Rows *slice(const Selection *selection, TimeSteps steps, uint32_t count)
{
	const ProfileCounters *counters = &selection->profile->counters;
	double length_ns = (double)(steps.to_ns - steps.from_ns);

	steps.rows = rows_new();
	if (count == 0 || length_ns <= 0)
		return steps.rows;
	for (uint32_t i = 0; i < count; i++) {
		Row row = { .key = (uint64_t)steps.from_ns + (uint64_t)(i * steps.step_ns),
			        .total = { i + 1 < count ? steps.step_ns : length_ns - i * steps.step_ns },
			        .kind = ROW_MEMORY,
			        .series = { [SERIES_RESIDENT] = NAN, [SERIES_LIVE] = NAN } };
		rows_append(steps.rows, row);
	}
	add_gauges(&steps, selection->profile, GAUGE_RESIDENT, SERIES_RESIDENT);
	add_gauges(&steps, selection->profile, GAUGE_LIVE, SERIES_LIVE);
	/* The peak is known even if it fell between two readings. */
	if (counters->peak_bytes > 0)
		raise_steps(&steps, SERIES_LIVE,
		            &(ProfileGauge){ counters->peak_ns, counters->peak_bytes, GAUGE_LIVE },
		            counters->peak_ns);
	add_rates(&steps, selection);
	return steps.rows;
}

Rows *memory_slice(const Selection *selection, int64_t from_ns, int64_t to_ns, uint32_t count)
{
	return slice(
	    selection,
	    (TimeSteps){ from_ns, to_ns, .step_ns = (double)(to_ns - from_ns) / MAX(count, 1) }, count);
}

static int64_t recorded_until_ns(const Selection *selection)
{
	const Profile *profile = selection->profile;
	int64_t end_ns = MAX(selection->totals->recorded_until_ns, profile->counters.duration_ns);

	for (uint32_t i = 0; i < profile->gauges->len; i++)
		end_ns = MAX(end_ns, profile_gauge(profile, i)->time_ns + 1);
	for (uint32_t i = 0; i < profile->allocations->len; i++)
		end_ns = MAX(end_ns, profile_allocation(profile, i)->time_ns + 1);
	return end_ns;
}

Rows *rows_memory(const Selection *selection)
{
	static const double growth[] = { 2, 2, 2.5 }; /* 5, 10, 20, 50 */
	const Filter *filter = &selection->filter;
	int64_t end_ns = recorded_until_ns(selection);
	TimeSteps steps = { filter->from_ns, filter->to_ns ? MIN(filter->to_ns, end_ns) : end_ns,
		                .step_ns = STEP_LEAST_NS };
	double length_ns = (double)MAX(steps.to_ns - steps.from_ns, 0);

	if (!memory_has(selection->profile, SERIES_RESIDENT) &&
	    !memory_has(selection->profile, SERIES_BYTE_RATE))
		return rows_new();
	for (size_t i = 0; length_ns > ROWS_MOST * steps.step_ns; i++)
		steps.step_ns *= growth[i % G_N_ELEMENTS(growth)];
	/* A sliver at the end would show a rate that means nothing, so the last step takes it in. */
	return slice(selection, steps, (uint32_t)MAX(round(length_ns / steps.step_ns), 1));
}

const char *memory_accuracy(const Selection *selection)
{
	if (heap_figures_are_exact(selection->profile))
		return "Sizes are the highest read in each step, for whole processes.";
	return "Sizes are the highest read in each step, for whole processes; rates are estimated.";
}
