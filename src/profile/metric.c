#include "profile/metric.h"

#include <linux/perf_event.h>

#include "text/text.h"

static const MetricSource samples = { FROM_SAMPLES, .has_states = true, .has_times = true,
	                                  .more_samples = "a higher --rate" };
static const MetricSource allocations = { FROM_ALLOCATIONS, .has_times = true,
	                                      .has_counted_total = true, .item = "allocation",
	                                      .more_samples = "a lower --alloc-interval" };
static const MetricSource heap_sites = { FROM_HEAP_SITES, .has_counted_total = true,
	                                     .item = "allocation",
	                                     .more_samples = "a lower --alloc-interval" };
static const MetricSource events = { FROM_EVENTS, .has_times = true, .item = "event" };

#define TIME .unit = UNIT_TIME, .source = &samples
#define ALLOC .source = &allocations, .tracks = TRACKS_ALLOCATIONS, .option = "--alloc"
#define LEAKS .source = &heap_sites, .tracks = TRACKS_FREES, .option = "--leaks"
#define EVENT(name, title, column, heading, code, type, config)                                    \
	{                                                                                              \
		name, title, column, heading, UNIT_EVENTS, &events, TRACKS_EVENTS << (code),               \
		    "--event=" name, true,                                                                 \
		{                                                                                          \
			code, type, config                                                                     \
		}                                                                                          \
	}

const MetricInfo metrics[METRIC_COUNT] = {
	[METRIC_CPU] = { "cpu", "CPU time", "cpu_s", "CPU", TIME },
	[METRIC_WAIT] = { "wait", "Wait time", TIME },
	[METRIC_WALL] = { "wall", "Wall time", TIME },
	[METRIC_ALLOC_BYTES] = { "alloc-bytes", "Allocated bytes", "alloc_bytes", "Allocated",
	                         UNIT_BYTES, ALLOC, .is_in_brief = true },
	[METRIC_ALLOCS] = { "allocs", "Allocations", "allocs", "Allocs", UNIT_ALLOCATIONS, ALLOC },
	[METRIC_LIVE_BYTES] = { "live-bytes", "Live bytes", "live_bytes", "Live", UNIT_BYTES, LEAKS,
	                        .is_in_brief = true },
	[METRIC_PEAK_BYTES] = { "peak-bytes", "Peak bytes", "peak_bytes", "At peak", UNIT_BYTES,
	                        LEAKS },
	[METRIC_SHORT_LIVED] = { "short-lived", "Short-lived allocations", "short_lived", "Short-lived",
	                         UNIT_ALLOCATIONS, LEAKS },
	[METRIC_PAGE_FAULTS] = EVENT("page-faults", "Page faults", "page_faults", "Faults", 0,
	                             PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS),
	[METRIC_CONTEXT_SWITCHES] =
	    EVENT("context-switches", "Context switches", "context_switches", "Switches", 1,
	          PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES),
	[METRIC_CACHE_MISSES] = EVENT("cache-misses", "Cache misses", "cache_misses", "Cache miss", 2,
	                              PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES),
	[METRIC_BRANCH_MISSES] = EVENT("branch-misses", "Branch misses", "branch_misses", "Branch miss",
	                               3, PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES),
	[METRIC_CYCLES] = EVENT("cycles", "Cycles", "cycles", "Cycles", 4, PERF_TYPE_HARDWARE,
	                        PERF_COUNT_HW_CPU_CYCLES),
	[METRIC_INSTRUCTIONS] = EVENT("instructions", "Instructions", "instructions", "Instrs", 5,
	                              PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS),
};

Metric metric_named(const char *name)
{
	Metric metric = 0;

	while (metric < METRIC_COUNT && !g_str_equal(name, metrics[metric].name))
		metric++;
	return metric;
}

Metric metric_of_event_code(uint32_t code)
{
	Metric metric = 0;

	while (metric < METRIC_COUNT &&
	       (metrics[metric].source != &events || metrics[metric].event.code != code))
		metric++;
	return metric;
}

const char *metric_unit_name(Metric metric)
{
	static const char *const names[] = { [UNIT_TIME] = "s",
		                                 [UNIT_BYTES] = "bytes",
		                                 [UNIT_ALLOCATIONS] = "allocations",
		                                 [UNIT_EVENTS] = "events" };

	return names[metrics[metric].unit];
}

double metric_value(Metric metric, double amount)
{
	return metrics[metric].unit == UNIT_TIME ? amount / 1e9 : amount;
}

char *metric_format(Metric metric, double amount)
{
	if (metrics[metric].unit == UNIT_TIME)
		return text_time(amount);
	return metrics[metric].unit == UNIT_BYTES ? text_bytes(amount) : text_brief_count(amount);
}
