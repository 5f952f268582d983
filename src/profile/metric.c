#include "profile/metric.h"

#include <linux/perf_event.h>

#include "profile/heap_rows.h"
#include "text/text.h"

#define AMOUNT_WORDS "has", "more", "less", "in", "higher"

static const UnitInfo units[UNIT_COUNT] = {
	[UNIT_TIME] = { "s", "nanoseconds", "nanoseconds", 1e9, text_time, "is", "slower", "faster",
	                "spent in", "slower" },
	[UNIT_BYTES] = { "bytes", "bytes", "bytes", 1, text_bytes, AMOUNT_WORDS },
	[UNIT_ALLOCATIONS] = { "allocations", "count", "none", 1, text_brief_count, AMOUNT_WORDS },
	[UNIT_EVENTS] = { "events", "count", "none", 1, text_brief_count, AMOUNT_WORDS },
};

#define OF_HEAP                                                                                    \
	.has_counted_total = true, .can_be_exact = true, .item = "allocation",                         \
	.more_samples = "a lower --alloc-interval"

static const MetricSource samples = { FROM_SAMPLES, .has_times = true, .has_sample_counts = true,
	                                  .more_samples = "a higher --rate" };
static const MetricSource allocations = { FROM_ALLOCATIONS, .has_times = true, OF_HEAP };
static const MetricSource heap_sites = { FROM_HEAP_SITES, OF_HEAP };
static const MetricSource events = { FROM_EVENTS, .has_times = true, .can_be_exact = true,
	                                 .item = "event" };

#define TIME(...) .unit = UNIT_TIME, .source = &samples, .time = { __VA_ARGS__ }
/* In ALLOCATED and BY_SITE, `amount` is a member of both HeapFigures and the row. */
#define ALLOCATED(amount)                                                                          \
	.source = &allocations, .tracks = TRACKS_ALLOCATIONS, .option = "--alloc",                     \
	.heap = { offsetof(HeapFigures, amount), offsetof(ProfileAllocation, amount),                  \
		      offsetof(ProfileAllocation, count), offsetof(ProfileAllocation, blocks) }
#define OF_SITE(member) offsetof(ProfileHeapSite, member)
#define BY_SITE(amount, count, blocks)                                                             \
	.source = &heap_sites, .tracks = TRACKS_FREES, .option = "--leaks",                            \
	.heap = { offsetof(HeapFigures, amount), OF_SITE(amount), OF_SITE(count), blocks }
#define EVENT(name, title, column, heading, id, kind, number)                                      \
	name, title, column, heading, UNIT_EVENTS, &events, TRACKS_EVENTS << (id), "--event=" name,    \
	    .is_in_brief = true, .event.code = (id), .event.type = PERF_TYPE_##kind,                   \
	    .event.config = (number)

const MetricInfo metrics[METRIC_COUNT] = {
	[METRIC_CPU] = { "cpu", "CPU time", "cpu_s", "CPU", TIME(.running = true) },
	[METRIC_WAIT] = { "wait", "Wait time", TIME(.waiting = true) },
	[METRIC_WALL] = { "wall", "Wall time", TIME(.running = true, .waiting = true) },
	[METRIC_ALLOC_BYTES] = { "alloc-bytes", "Allocated bytes", "alloc_bytes", "Allocated",
	                         UNIT_BYTES, ALLOCATED(bytes), .is_in_brief = true },
	[METRIC_ALLOCS] = { "allocs", "Allocations", "allocs", "Allocs", UNIT_ALLOCATIONS,
	                    ALLOCATED(blocks) },
	[METRIC_LIVE_BYTES] = { "live-bytes", "Live bytes", "live_bytes", "Live", UNIT_BYTES,
	                        BY_SITE(live_bytes, live_count, OF_SITE(live_blocks)),
	                        .is_in_brief = true },
	[METRIC_PEAK_BYTES] = { "peak-bytes", "Peak bytes", "peak_bytes", "At peak", UNIT_BYTES,
	                        BY_SITE(peak_bytes, peak_count, BLOCKS_UNKNOWN),
	                        .merged_note = "This is the sum of each recording's peak." },
	[METRIC_SHORT_LIVED] = { "short-lived", "Short-lived allocations", "short_lived", "Short-lived",
	                         UNIT_ALLOCATIONS,
	                         BY_SITE(short_lived, short_count, OF_SITE(short_lived)) },
	[METRIC_PAGE_FAULTS] = { EVENT("page-faults", "Page faults", "page_faults", "Faults", 0,
	                               SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS) },
	/* The switches that cgattach causes are left out, but not without error. */
	[METRIC_CONTEXT_SWITCHES] = { EVENT("context-switches", "Context switches", "context_switches",
	                                    "Switches", 1, SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES),
	                              .event.is_never_exact = true },
	[METRIC_CACHE_MISSES] = { EVENT("cache-misses", "Cache misses", "cache_misses", "Cache miss", 2,
	                                HARDWARE, PERF_COUNT_HW_CACHE_MISSES) },
	[METRIC_BRANCH_MISSES] = { EVENT("branch-misses", "Branch misses", "branch_misses",
	                                 "Branch miss", 3, HARDWARE, PERF_COUNT_HW_BRANCH_MISSES) },
	[METRIC_CYCLES] = { EVENT("cycles", "Cycles", "cycles", "Cycles", 4, HARDWARE,
	                          PERF_COUNT_HW_CPU_CYCLES) },
	[METRIC_INSTRUCTIONS] = { EVENT("instructions", "Instructions", "instructions", "Instrs", 5,
	                                HARDWARE, PERF_COUNT_HW_INSTRUCTIONS) },
};

Metric metric_of_event_code(uint32_t code)
{
	Metric metric = 0;

	while (metric < METRIC_COUNT &&
	       (metrics[metric].source != &events || metrics[metric].event.code != code))
		metric++;
	return metric;
}

const UnitInfo *metric_unit(Metric metric)
{
	return &units[metrics[metric].unit];
}

double metric_value(Metric metric, double amount)
{
	return amount / metric_unit(metric)->scale;
}

char *metric_format(Metric metric, double amount)
{
	return metric_unit(metric)->format(amount);
}
