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
		return memory_peak_resident(profile) > 0;
	return profile_has_metric(profile, series == SERIES_LIVE ? METRIC_LIVE_BYTES : METRIC_ALLOCS);
}

/* Parts of `step_ns` from `from_ns`, of which the last runs to `to_ns`. */
typedef struct {
	int64_t from_ns, to_ns;
	double step_ns;
	Rows *rows;
} Parts;

static Row *part_at(const Parts *parts, int64_t time_ns)
{
	double index = (double)(time_ns - parts->from_ns) / parts->step_ns;

	return rows_at(parts->rows, (uint32_t)CLAMP(index, 0, parts->rows->array->len - 1));
}

static void raise_parts(const Parts *parts, MemorySeries series, const ProfileGauge *gauge,
                        int64_t until_ns)
{
	int64_t last_ns = MAX(until_ns - 1, gauge->time_ns);

	if (last_ns < parts->from_ns || gauge->time_ns >= parts->to_ns)
		return;
	for (Row *row = part_at(parts, gauge->time_ns); row <= part_at(parts, last_ns); row++)
		row->series[series] = fmax(row->series[series], (double)gauge->value);
}

static void add_gauges(const Parts *parts, const Profile *profile, GaugeKind kind,
                       MemorySeries series)
{
	const ProfileGauge *last = NULL;

	for (uint32_t i = 0; i < profile->gauges->len; i++) {
		const ProfileGauge *gauge = profile_gauge(profile, i);

		if (gauge->kind != kind)
			continue;
		if (last)
			raise_parts(parts, series, last, gauge->time_ns);
		last = gauge;
	}
	if (last)
		raise_parts(parts, series, last, parts->to_ns);
}

static void add_rates(const Parts *parts, const Selection *selection)
{
	const Profile *profile = selection->profile;
	HeapFigures factors = heap_figures_factors(profile);
	Filter range = { .from_ns = parts->from_ns, .to_ns = parts->to_ns };

	for (uint32_t i = 0; i < profile->allocations->len; i++) {
		const ProfileAllocation *allocation = profile_allocation(profile, i);

		if (!filter_covers(&range, allocation->time_ns) ||
		    !selection_admits(selection, allocation->thread, allocation->stack))
			continue;
		Row *row = part_at(parts, allocation->time_ns);
		double seconds = row->total.amount / 1e9;

		row->series[SERIES_BYTE_RATE] += allocation->bytes * factors.bytes / seconds;
		row->series[SERIES_BLOCK_RATE] += allocation->blocks * factors.blocks / seconds;
	}
}

static Rows *slice(const Selection *selection, Parts parts, uint32_t count)
{
	const ProfileCounters *counters = &selection->profile->counters;
	double length_ns = (double)(parts.to_ns - parts.from_ns);

	parts.rows = rows_new();
	if (count == 0 || length_ns <= 0)
		return parts.rows;
	for (uint32_t i = 0; i < count; i++) {
		Row row = { .key = (uint64_t)parts.from_ns + (uint64_t)(i * parts.step_ns),
			        .total = { i + 1 < count ? parts.step_ns : length_ns - i * parts.step_ns },
			        .kind = ROW_MEMORY,
			        .series = { [SERIES_RESIDENT] = NAN, [SERIES_LIVE] = NAN } };
		g_array_append_val(parts.rows->array, row);
	}
	add_gauges(&parts, selection->profile, GAUGE_RESIDENT, SERIES_RESIDENT);
	add_gauges(&parts, selection->profile, GAUGE_LIVE, SERIES_LIVE);
	/* The peak is known even if it fell between two readings. */
	if (counters->peak_bytes > 0)
		raise_parts(&parts, SERIES_LIVE,
		            &(ProfileGauge){ counters->peak_ns, counters->peak_bytes, GAUGE_LIVE },
		            counters->peak_ns);
	add_rates(&parts, selection);
	return parts.rows;
}

Rows *memory_slice(const Selection *selection, int64_t from_ns, int64_t to_ns, uint32_t count)
{
	return slice(selection,
	             (Parts){ from_ns, to_ns, .step_ns = (double)(to_ns - from_ns) / MAX(count, 1) },
	             count);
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
	Parts parts = { filter->from_ns, filter->to_ns ? MIN(filter->to_ns, end_ns) : end_ns,
		            .step_ns = STEP_LEAST_NS };
	double length_ns = (double)MAX(parts.to_ns - parts.from_ns, 0);

	if (!memory_has(selection->profile, SERIES_RESIDENT) &&
	    !memory_has(selection->profile, SERIES_BYTE_RATE))
		return rows_new();
	for (size_t i = 0; length_ns > ROWS_MOST * parts.step_ns; i++)
		parts.step_ns *= growth[i % G_N_ELEMENTS(growth)];
	/* A sliver at the end would show a rate that means nothing, so the last part takes it in. */
	return slice(selection, parts, (uint32_t)MAX(round(length_ns / parts.step_ns), 1));
}

const char *memory_accuracy(const Selection *selection)
{
	if (heap_is_fully_recorded(selection->profile))
		return "Sizes are the highest read in each step, for whole processes.";
	return "Sizes are the highest read in each step, for whole processes; rates are estimated.";
}
