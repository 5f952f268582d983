/* What a stack can be weighed by, and in which unit. */
#pragma once

#include "profile/profile.h"

typedef enum {
	METRIC_CPU,
	METRIC_WAIT,
	METRIC_WALL,
	METRIC_ALLOC_BYTES,
	METRIC_ALLOCS,
	METRIC_LIVE_BYTES,
	METRIC_PEAK_BYTES,
	METRIC_SHORT_LIVED,
	METRIC_PAGE_FAULTS, /* from here on, in the order of ProfileEventKind */
	METRIC_CONTEXT_SWITCHES,
	METRIC_CACHE_MISSES,
	METRIC_BRANCH_MISSES,
	METRIC_CYCLES,
	METRIC_INSTRUCTIONS,
	METRIC_COUNT
} Metric;

#define TIME_METRIC_COUNT METRIC_ALLOC_BYTES

typedef enum { UNIT_TIME, UNIT_BYTES, UNIT_ALLOCATIONS, UNIT_EVENTS } MetricUnit;

const char *metric_name(Metric metric);  /* as in --metric */
const char *metric_title(Metric metric); /* "CPU time" */
MetricUnit metric_unit(Metric metric);
const char *metric_unit_name(Metric metric); /* in JSON: "s", "bytes" */

/* What a recording needs to have it: "--alloc", "--event=cycles"; NULL for time. */
const char *metric_option(Metric metric);

static inline bool metric_is_time(Metric metric)
{
	return metric < TIME_METRIC_COUNT;
}

static inline bool metric_is_event(Metric metric)
{
	return metric >= METRIC_PAGE_FAULTS;
}

static inline bool metric_is_heap(Metric metric)
{
	return !metric_is_time(metric) && !metric_is_event(metric);
}

/* Whether it comes from the heap's sites, which have no time. */
static inline bool metric_is_timeless(Metric metric)
{
	return metric >= METRIC_LIVE_BYTES && metric <= METRIC_SHORT_LIVED;
}

bool metric_is_recorded(Metric metric, const Profile *profile);

/* The next that the profile has, going round by a `step` of 1 or -1. */
Metric metric_next_recorded(Metric metric, int step, const Profile *profile);

/* An amount, which for time is in nanoseconds, in the unit that JSON and CSV have. */
double metric_value(Metric metric, double amount);

/* An amount for people: "40.0 ms", "1.50 MiB", "12,345". Free with g_free. */
char *metric_format(Metric metric, double amount);
