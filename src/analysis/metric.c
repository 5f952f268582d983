#include "analysis/metric.h"

#include "text/text.h"

#define EVENT(name, title, kind)                                                                   \
	{                                                                                              \
		name, title, UNIT_EVENTS, TRACKS_EVENTS << (kind), "--event=" name                         \
	}

static const struct {
	const char *name, *title;
	MetricUnit unit;
	int64_t tracks;
	const char *option;
} metrics[METRIC_COUNT] = {
	[METRIC_CPU] = { "cpu", "CPU time", .unit = UNIT_TIME },
	[METRIC_WAIT] = { "wait", "Wait time", .unit = UNIT_TIME },
	[METRIC_WALL] = { "wall", "Wall time", .unit = UNIT_TIME },
	[METRIC_ALLOC_BYTES] = { "alloc-bytes", "Allocated bytes", UNIT_BYTES, TRACKS_ALLOCATIONS,
	                         "--alloc" },
	[METRIC_ALLOCS] = { "allocs", "Allocations", UNIT_ALLOCATIONS, TRACKS_ALLOCATIONS, "--alloc" },
	[METRIC_LIVE_BYTES] = { "live-bytes", "Live bytes", UNIT_BYTES, TRACKS_FREES, "--leaks" },
	[METRIC_PEAK_BYTES] = { "peak-bytes", "Peak bytes", UNIT_BYTES, TRACKS_FREES, "--leaks" },
	[METRIC_SHORT_LIVED] = { "short-lived", "Short-lived allocations", UNIT_ALLOCATIONS,
	                         TRACKS_FREES, "--leaks" },
	[METRIC_PAGE_FAULTS] = EVENT("page-faults", "Page faults", EVENT_PAGE_FAULTS),
	[METRIC_CONTEXT_SWITCHES] =
	    EVENT("context-switches", "Context switches", EVENT_CONTEXT_SWITCHES),
	[METRIC_CACHE_MISSES] = EVENT("cache-misses", "Cache misses", EVENT_CACHE_MISSES),
	[METRIC_BRANCH_MISSES] = EVENT("branch-misses", "Branch misses", EVENT_BRANCH_MISSES),
	[METRIC_CYCLES] = EVENT("cycles", "Cycles", EVENT_CYCLES),
	[METRIC_INSTRUCTIONS] = EVENT("instructions", "Instructions", EVENT_INSTRUCTIONS),
};
G_STATIC_ASSERT(METRIC_COUNT - METRIC_PAGE_FAULTS == PROFILE_EVENT_COUNT);

const char *metric_name(Metric metric)
{
	return metrics[metric].name;
}

const char *metric_title(Metric metric)
{
	return metrics[metric].title;
}

MetricUnit metric_unit(Metric metric)
{
	return metrics[metric].unit;
}

const char *metric_unit_name(Metric metric)
{
	static const char *const names[] = { [UNIT_TIME] = "s",
		                                 [UNIT_BYTES] = "bytes",
		                                 [UNIT_ALLOCATIONS] = "allocations",
		                                 [UNIT_EVENTS] = "events" };

	return names[metrics[metric].unit];
}

const char *metric_option(Metric metric)
{
	return metrics[metric].option;
}

bool metric_is_recorded(Metric metric, const Profile *profile)
{
	return metric_is_time(metric) || profile->counters.tracks & metrics[metric].tracks;
}

Metric metric_next_recorded(Metric metric, int step, const Profile *profile)
{
	do
		metric = (Metric)(((int)metric + METRIC_COUNT + step) % METRIC_COUNT);
	while (!metric_is_recorded(metric, profile));
	return metric;
}

double metric_value(Metric metric, double amount)
{
	return metric_is_time(metric) ? amount / 1e9 : amount;
}

char *metric_format(Metric metric, double amount)
{
	if (metric_is_time(metric))
		return text_time(amount);
	return metric_unit(metric) == UNIT_BYTES ? text_bytes(amount) : text_brief_count(amount);
}
