/* The probe of one function: what it is asked to do, and what it has measured. */
#pragma once

#include "module/module.h"
#include "symbols/base/function_list.h"

/* The second to the fourth come with the first. */
enum {
	TASK_COUNT = 1 << 0,
	TASK_TIME = 1 << 1,
	TASK_LINES = 1 << 2,
	TASK_FRAME = 1 << 3,
	TASK_START = 1 << 4,
	TASK_STOP = 1 << 5,
	TASK_LOAD = 1 << 6, /* never asked for: the dynamic loader's own hook */
	TASK_ALLOCATE = 1 << 7,
	TASK_FREE = 1 << 8,
	TASK_REMAP = 1 << 9,    /* keeps the allocators' hooks from copying a stack that has a hole */
	TASK_SANDBOX = 1 << 10, /* sees a thread give up the clock, or the calls that map memory */
	TASK_UNWIND = 1 << 11,  /* lets the target's unwinder get past stubs */
	TASKS_WITH_EXITS = TASK_TIME | TASK_ALLOCATE,
	TASKS_WITH_FIGURES = TASK_COUNT | TASK_TIME | TASK_LINES | TASK_FRAME,
};

/* Called on a thread of the prober's, one call at a time. */
typedef struct {
	void *context;
	bool (*wants_module)(void *context, const Module *module);
	/* `is_internal` for what the C library and the loader do not export. */
	uint32_t (*choose)(void *context, const Module *module, const ListedFunction *function,
	                   bool is_internal);
	uint32_t heap_tasks; /* for the allocators, which are found by their names */
	bool reads_clock;    /* set by the prober */
} ProbeChooser;

typedef struct {
	int64_t low_ns, high_ns, count;
} TimeBin;

/* Its strings live as long as the prober. Figures are those since the last reading. */
typedef struct {
	Module *module;
	uint64_t address;
	const char *name;
	bool is_piece;
	uint32_t asked, done;
	bool is_indirect;   /* an ifunc */
	const char *reason; /* or NULL */
	bool active;
	bool came_late; /* its module may have run without it, while samples were taken */
	bool came_back; /* it was put in after a pause */

	int64_t calls, timed_calls, tail_calls;
	int64_t gap_calls; /* those of `calls` that began in a gap in the sampling */
	int64_t sum_ns, inclusive_ns, exclusive_ns;
	int64_t min_ns, max_ns; /* may be of earlier calls too */
	GArray *bins;           /* TimeBin, or NULL */
	GArray *visits;         /* LineVisits of all its lines, or NULL */
	GArray *gap_visits;     /* the part of each that was made in a gap */
} ProbeReading;

typedef struct {
	int64_t *counts; /* of a LineGraph's cells, from the beginning */
	GArray *visits;  /* as they were last taken */
} LineCounts;

typedef struct Probe {
	ProbeReading reading; /* its facts, and its figures since they were last taken */
	bool has_changed, is_retired;
	uint32_t planned;      /* the tasks that it can do */
	uint32_t times_placed; /* how often it has been put in */

	uint32_t cell, first_line_cell; /* among those of its plan */
	struct LineGraph *graph;        /* NULL without TASK_LINES */
	LineCounts lines, gap_lines;    /* all, and the part from gaps in the sampling */
} Probe;
