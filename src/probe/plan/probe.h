/* The probe of one function: what it is asked to do, and what it has measured. */
#pragma once

#include "lang/base/compiler.h"
#include "symbols/base/function_list.h"

/* What a probe is to do. TASK_TIME, TASK_LINES and TASK_FRAME always come with TASK_COUNT. */
enum {
	TASK_COUNT = 1 << 0,
	TASK_TIME = 1 << 1,
	TASK_LINES = 1 << 2,
	TASK_FRAME = 1 << 3,
	TASK_START = 1 << 4,
	TASK_STOP = 1 << 5,
	TASK_LOAD = 1 << 6, /* the hook in the dynamic loader; the chooser never asks for it */
	TASK_ALLOCATE = 1 << 7,
	TASK_FREE = 1 << 8,
	TASK_REMAP = 1 << 9,     /* sees unmapping, so that no stack with a hole is copied */
	TASK_SANDBOX = 1 << 10,  /* sees a thread turn off the TSC, or install a seccomp filter */
	TASK_UNWIND = 1 << 11,   /* lets the target's unwinder get past stubs */
	TASK_PUBLISH = 1 << 12,  /* sees a runtime's compiler finish new code */
	TASK_GC_ENTRY = 1 << 13, /* as TASK_ALLOCATE, where the arguments tell all */
	TASKS_WITH_EXITS = TASK_TIME | TASK_ALLOCATE | TASK_PUBLISH,
	TASKS_WITH_FIGURES = TASK_COUNT | TASK_TIME | TASK_LINES | TASK_FRAME,
};

/* Says which functions get which tasks. Called on the planner's thread, one call at a time. */
typedef struct {
	void *context;
	/* `is_image` marks one whose functions come to choose_compiled(), by better names. */
	bool (*wants_module)(void *context, const Module *module, bool is_image);
	/* Returns TASK_ bits. `is_internal` marks what the C library or the loader does not export. */
	uint32_t (*choose)(void *context, const Module *module, const ListedFunction *function,
	                   bool is_internal);
	uint32_t heap_tasks; /* for the allocators, which are found by their names */
	bool reads_clock;    /* set by the prober */

	/* For the functions that a runtime compiles. The second is asked only if the first says so. */
	bool (*wants_compiled)(void *context);
	uint32_t (*choose_compiled)(void *context, const CompiledFunction *function);
} ProbeChooser;

typedef struct {
	int64_t low_ns, high_ns, count;
} TimeBin;

/* A probe's state, and its figures since the last reading. The prober owns the strings. */
typedef struct {
	Module *module;
	uint64_t address;
	const char *name;
	bool is_piece;        /* see LISTED_PIECE */
	uint32_t asked, done; /* TASK_ bits */
	bool is_indirect;     /* an ifunc */
	const char *reason;   /* why `done` is less than `asked`, or NULL */
	bool active;
	bool was_placed_late;  /* its module may have run unprobed while samples were taken */
	bool was_placed_again; /* it was placed after a pause */

	int64_t calls, timed_calls, tail_calls;
	int64_t gap_calls; /* those of `calls` that began in a gap in the sampling */
	int64_t sum_ns, inclusive_ns, exclusive_ns;
	int64_t min_ns, max_ns; /* may be of earlier calls too */
	GArray *bins;           /* TimeBin, or NULL */
	GArray *visits;         /* LineVisits of all its lines, or NULL */
	GArray *gap_visits;     /* the part of each that was made in a gap */
} ProbeReading;

typedef struct {
	int64_t *counts; /* of a LineGraph's cells, since the recording began */
	GArray *visits;  /* LineVisits, as of the last reading */
} LineCounts;

typedef struct Probe {
	ProbeReading reading; /* accumulates until it is taken */
	bool has_changed, is_retired;
	uint32_t planned; /* the tasks that have not proved impossible */
	uint32_t times_placed;

	uint32_t cell, first_line_cell; /* numbered within its plan */
	const char *function;    /* interned; the same for a function's specialisations, or else NULL */
	struct LineGraph *graph; /* NULL without TASK_LINES */
	LineCounts lines, gap_lines; /* all visits, and those made in gaps in the sampling */
} Probe;
