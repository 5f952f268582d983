/* What probes are asked to do, and what they have found. */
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

typedef struct {
	bool is_on, tracks_frees;
	int64_t interval; /* the mean bytes between recorded stacks; 0 for all */
	bool adapts;      /* it is less at first, and 0 if frees are tracked */
} HeapOptions;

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
	const Module *module; /* with the address, its probe */
	uint64_t address;
	int64_t time_ns; /* CLOCK_MONOTONIC */
	int64_t duration_ns;
	pid_t tid; /* 0 if it is not known */
	bool is_frame;
} ProbeSpan;

typedef struct {
	int64_t time_ns; /* CLOCK_MONOTONIC */
	uint64_t address;
	int64_t size;
	double blocks;    /* that its stack stands for; 0 if it has none */
	uint32_t capture; /* that has the stack, in the batch that comes with the readings */
	pid_t pid;
	uint16_t slot;   /* tells the process's threads apart */
	uint16_t kind;   /* a HeapKind */
	uint16_t header; /* a wrapper's bytes before the block, which may be freed by their address */
} HeapEvent;

enum { ALLOCATION_CLASSES = 64 };

typedef struct {
	GArray *probes; /* ProbeReading, of those that have news */
	GArray *spans;
	GPtrArray *notes;
	int64_t lost_spans;
	int64_t cost_ps; /* of a timed call; 0 if nothing is timed */

	GArray *heap_events;
	int64_t allocated_bytes[ALLOCATION_CLASSES], allocated_blocks[ALLOCATION_CLASSES];
	int64_t lost_stacks;
	int64_t heap_gaps; /* how many of the notes tell of allocations or frees that were not seen */
} Readings;

Readings *readings_new(void);
void readings_free(Readings *readings);

/* Takes over the note. */
void readings_note_gap(Readings *readings, char *note);
