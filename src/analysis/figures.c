#include "analysis/figures.h"

#include "analysis/amounts.h"
#include "profile/contents.h"
#include "profile/heap_figures.h"
#include "text/text.h"

/* "1 block", "1,234 blocks". */
static char *count_things(double count, const char *thing)
{
	g_autofree char *number = text_count(count);

	return g_strdup_printf("%s %s%s", number, thing, count == 1 ? "" : "s");
}

static const char *certainty(const ProfileCounters *counters)
{
	return counters->heap_gaps ? "incomplete" : "exact";
}

static char *describe_allocated(HeapFigures exact, const ProfileCounters *counters)
{
	g_autofree char *bytes = text_bytes(exact.bytes);
	g_autofree char *blocks = count_things(exact.blocks, "allocation");

	return g_strdup_printf("Allocated %s in %s (%s)", bytes, blocks, certainty(counters));
}

static char *describe_live(HeapFigures exact, const Profile *profile)
{
	const ProfileCounters *counters = &profile->counters;
	g_autofree char *bytes = text_bytes(exact.live_bytes);
	g_autofree char *blocks = count_things(exact.live_blocks, "block");
	g_autofree char *peak = text_bytes(exact.peak_bytes);
	g_autofree char *time = text_time((double)counters->peak_ns);

	if (!profile_has(profile, HAS_TIME_ORDER))
		return g_strdup_printf("Still live %s in %s; the peaks add up to %s (%s)", bytes, blocks,
		                       peak, certainty(counters));
	if (exact.live_bytes > exact.peak_bytes)
		return g_strdup_printf(
		    "Still live %s in %s, summed over programs that ran at different times; "
		    "peak %s at %s (%s)",
		    bytes, blocks, peak, time, certainty(counters));
	return g_strdup_printf("Still live %s in %s; peak %s at %s (%s)", bytes, blocks, peak, time,
	                       certainty(counters));
}

static char *describe_frees(const ProfileCounters *counters)
{
	g_autofree char *frees = count_things((double)counters->frees, "block");
	g_autofree char *short_lived = text_count((double)counters->short_lived);
	g_autofree char *foreign = count_things((double)counters->foreign_frees, "free");

	return g_strdup_printf("Freed %s, %s short-lived; %s of earlier blocks ignored", frees,
	                       short_lived, foreign);
}

static char *describe_event(const Profile *profile, Metric metric)
{
	double sum = 0;

	for (uint32_t i = 0; i < profile->events->len; i++)
		if (profile_event(profile, i)->metric == metric)
			sum += (double)profile_event(profile, i)->amount;
	bool exact = amounts_are_exact(profile, metric);
	g_autofree char *amount = (exact ? text_count : text_brief_count)(sum);

	return g_strdup_printf("%s %s (%s)", metrics[metric].title, amount,
	                       exact ? "exact" : "estimated");
}

GPtrArray *figures_describe(const Profile *profile)
{
	const ProfileCounters *counters = &profile->counters;
	GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);
	HeapFigures exact = heap_figures_exact(profile);

	if (counters->tracks & TRACKS_ALLOCATIONS)
		g_ptr_array_add(lines, describe_allocated(exact, counters));
	if (counters->tracks & TRACKS_FREES) {
		g_ptr_array_add(lines, describe_live(exact, profile));
		g_ptr_array_add(lines, describe_frees(counters));
	}
	for (Metric metric = 0; metric < METRIC_COUNT; metric++)
		if (metrics[metric].source->table == FROM_EVENTS && profile_has_metric(profile, metric))
			g_ptr_array_add(lines, describe_event(profile, metric));
	if (lines->len > 0 && figures_peak_resident(profile) > 0) {
		g_autofree char *resident = text_bytes((double)figures_peak_resident(profile));
		g_ptr_array_add(lines, g_strdup_printf("Resident memory %s at most (sampled)", resident));
	}
	return lines;
}

int64_t figures_peak_resident(const Profile *profile)
{
	int64_t peak = 0;

	for (uint32_t i = 0; i < profile->gauges->len; i++)
		if (profile_gauge(profile, i)->kind == GAUGE_RESIDENT)
			peak = MAX(peak, profile_gauge(profile, i)->value);
	return peak;
}
