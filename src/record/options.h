/* What to record, and how. */
#pragma once

#include "perf/counter.h"
#include "probe/read/readings.h"
#include "profile/source_map.h"
#include "symbols/symbolizer.h"

typedef enum {
	OPTION_COUNT,
	OPTION_TIME,
	OPTION_LINES,
	OPTION_FRAME,
	OPTION_START,
	OPTION_STOP,
	PROBE_OPTION_COUNT
} ProbeOption;

typedef struct {
	pid_t pid;          /* to attach to; 0 for a launch */
	const char *output; /* NULL keeps the profile in memory only */
	int64_t interval_ns;
	bool is_default_rate;
	int64_t delay_ns;
	int64_t duration_ns;               /* by the clock, from when sampling starts; 0 for no limit */
	int64_t rotate_ns;                 /* 0 for one file */
	char **threads;                    /* patterns; NULL for all */
	char **probes[PROBE_OPTION_COUNT]; /* patterns; NULL for none */
	int64_t slow_ns;                   /* from which a timed call is a span */
	HeapOptions heap;
	CounterChoice events;
	bool children;
	bool paused;
	bool stop_all;
	bool unwind_live;
	bool kernel;
	bool native;       /* no language runtime is read */
	bool once;         /* one sample of each thread */
	bool keep_samples; /* in memory as well, for a live view */
	SymbolOptions symbols;
	SourceMap *source_map; /* may be NULL */
} RecordOptions;
