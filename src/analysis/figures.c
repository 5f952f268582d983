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

static const char *certainty(const Profile *profile, Metric metric)
{
	return heap_figures_are_partial(profile, metric) ? "incomplete" : "exact";
}

/* A program that never calls malloc may well allocate in a way that is not recognised. */
static char *describe_allocated(HeapFigures exact, const Profile *profile)
{
	g_autofree char *bytes = text_bytes(exact.bytes);
	g_autofree char *blocks = count_things(exact.blocks, "allocation");
	g_autofree char *by_gc = text_bytes((double)profile->counters.gc_bytes);
	const char *how = certainty(profile, METRIC_ALLOC_BYTES);

	if (exact.blocks == 0)
		return g_strdup(profile->counters.heap_gaps
		                    ? "No allocations were counted (incomplete)"
		                    : "No allocations were seen; mmap and a program's own pools never are");
	if (profile->counters.gc_blocks)
		return g_strdup_printf("Allocated %s in %s (%s), %s by the garbage collector", bytes,
		                       blocks, how, by_gc);
	return g_strdup_printf("Allocated %s in %s (%s)", bytes, blocks, how);
}

static char *describe_grown(const ProfileCounters *counters)
{
	g_autofree char *bytes = text_bytes((double)counters->gc_grown_bytes);

	return g_strdup_printf("Blocks grew in place by another %s, which D does not count", bytes);
}

static char *describe_live(HeapFigures exact, const Profile *profile)
{
	const ProfileCounters *counters = &profile->counters;
	g_autofree char *bytes = text_bytes(exact.live_bytes);
	g_autofree char *blocks = count_things(exact.live_blocks, "block");
	g_autofree char *peak = text_bytes(exact.peak_bytes);
	g_autofree char *time = text_time((double)counters->peak_ns);
	const char *how = certainty(profile, METRIC_LIVE_BYTES);

	if (!profile_has(profile, HAS_TIME_ORDER))
		return g_strdup_printf("Still live %s in %s; the peaks add up to %s (%s)", bytes, blocks,
		                       peak, how);
	if (exact.live_bytes > exact.peak_bytes)
		return g_strdup_printf(
		    "Still live %s in %s, summed over programs that ran at different times; "
		    "peak %s at %s (%s)",
		    bytes, blocks, peak, time, how);
	return g_strdup_printf("Still live %s in %s; peak %s at %s (%s)", bytes, blocks, peak, time,
	                       how);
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

char *figures_describe_uncounted(const Profile *profile)
{
	g_autofree char *heaps = text_printable(profile->uncounted);

	return *heaps ? g_strconcat("Not counted: ", heaps, NULL) : NULL;
}

GPtrArray *figures_describe(const Profile *profile)
{
	const ProfileCounters *counters = &profile->counters;
	GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);
	HeapFigures exact = heap_figures_exact(profile);

	if (counters->tracks & TRACKS_ALLOCATIONS)
		g_ptr_array_add(lines, describe_allocated(exact, profile));
	if (counters->gc_grown_bytes)
		g_ptr_array_add(lines, describe_grown(counters));
	if (counters->tracks & TRACKS_ALLOCATIONS && *profile->uncounted)
		g_ptr_array_add(lines, figures_describe_uncounted(profile));
	if (counters->tracks & TRACKS_FREES) {
		g_ptr_array_add(lines, describe_live(exact, profile));
		g_ptr_array_add(lines, describe_frees(counters));
	}
	if (counters->tracks & TRACKS_FREES && counters->gc_blocks)
		g_ptr_array_add(lines, g_strdup("The garbage collector's blocks are not in those figures: "
		                                "its frees are not seen"));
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
