/* What a stack can be weighed by. A metric is an id here and an entry of `metrics` in metric.c;
 * its options, columns and exports follow from the entry. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* In the order in which help, exports and the browser list them. No file holds these numbers. */
typedef enum {
	METRIC_CPU,
	METRIC_WAIT,
	METRIC_WALL,
	METRIC_ALLOC_BYTES,
	METRIC_ALLOCS,
	METRIC_LIVE_BYTES,
	METRIC_PEAK_BYTES,
	METRIC_SHORT_LIVED,
	METRIC_PAGE_FAULTS,
	METRIC_CONTEXT_SWITCHES,
	METRIC_CACHE_MISSES,
	METRIC_BRANCH_MISSES,
	METRIC_CYCLES,
	METRIC_INSTRUCTIONS,
	METRIC_COUNT
} Metric;

typedef enum { UNIT_TIME, UNIT_BYTES, UNIT_ALLOCATIONS, UNIT_EVENTS, UNIT_COUNT } MetricUnit;

/* How the amounts of a unit are written and spoken of. An amount of time is in nanoseconds. */
typedef struct {
	const char *name; /* in JSON: "s", "bytes" */
	const char *pprof_name, *speedscope_name;
	double scale; /* the amount that is 1 in CSV and JSON */
	char *(*format)(double amount);
	/* A comparison's words: "parse IS SLOWER, SPENT IN strlen" or "parse HAS MORE, IN malloc". */
	const char *verb, *worse, *better, *spent_in;
	const char *excessive; /* a whole run that fails --fail-above: "slower", "higher" */
} UnitInfo;

/* What was recorded besides time. An event's bit is TRACKS_EVENTS shifted by its `code`. */
enum { TRACKS_ALLOCATIONS = 1, TRACKS_FREES = 2, TRACKS_EVENTS = 4 };

/* What the metrics that come from one table of a profile have in common. */
typedef struct {
	enum { FROM_SAMPLES, FROM_ALLOCATIONS, FROM_HEAP_SITES, FROM_EVENTS } table;
	bool has_times;         /* its rows say when they were taken, so a time range can apply */
	bool has_counted_total; /* the whole is counted exactly, even if the rows are estimates */
	bool can_be_exact; /* every item may have its row; if not, the figures are called estimates */
	bool has_sample_counts;   /* the number of samples is shown and exported beside each amount */
	const char *item;         /* what is sampled, for messages: "allocation"; NULL for time */
	const char *more_samples; /* how to get more samples, for messages, or NULL */
} MetricSource;

typedef struct {
	const char *name;  /* as in --metric */
	const char *title; /* "CPU time" */
	/* Of its columns beside another metric's: in CSV and JSON, and in text. NULL if it has none. */
	const char *column, *heading;
	MetricUnit unit;
	const MetricSource *source;
	int64_t tracks;          /* the TRACKS_ bit of a profile that has it; 0 if every profile does */
	const char *option;      /* that records it: "--alloc", "--event=cycles"; or NULL */
	bool is_in_brief;        /* its top lines are printed at the end of a recording */
	const char *merged_note; /* a warning for the sum of several recordings, or NULL */
	struct {
		bool running, waiting; /* the samples that count; with `running` alone, by their CPU time */
	} time;                    /* only with FROM_SAMPLES */
	struct {
		size_t total; /* the offset in HeapFigures of its exact total */
		/* Offsets in a ProfileAllocation or ProfileHeapSite: of its amount, of the number of
		 * recorded allocations behind that, and of the blocks that those stand for, or
		 * BLOCKS_UNKNOWN. */
		size_t amount, samples, blocks;
	} heap; /* only with FROM_ALLOCATIONS and FROM_HEAP_SITES */
	struct {
		uint32_t code; /* the `kind` of its rows in a file, which must never change */
		uint32_t type; /* this and `config` are as in perf_event_attr */
		uint64_t config;
		bool is_never_exact; /* even if every event was sampled */
	} event;                 /* only with FROM_EVENTS */
} MetricInfo;

#define BLOCKS_UNKNOWN SIZE_MAX

extern const MetricInfo metrics[METRIC_COUNT];

const UnitInfo *metric_unit(Metric metric);

/* METRIC_COUNT if there is none. */
Metric metric_of_event_code(uint32_t code);

/* An amount, which for time is in nanoseconds, in the unit that JSON and CSV have. */
double metric_value(Metric metric, double amount);

/* An amount for people: "40.0 ms", "1.50 MiB", "12,345". Free with g_free. */
char *metric_format(Metric metric, double amount);
