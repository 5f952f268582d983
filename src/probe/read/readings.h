/* The batches in which the probes' results reach the recording. */
#pragma once

#include "probe/plan/probe.h"

typedef struct {
	bool is_on, tracks_frees;
	int64_t interval; /* the mean bytes between recorded stacks; 0 for all */
	bool adapts;      /* the interval starts smaller, and at 0 if frees are tracked */
} HeapOptions;

typedef struct {
	const Module *module; /* with `address`, identifies the probe */
	uint64_t address;
	int64_t time_ns; /* CLOCK_MONOTONIC */
	int64_t duration_ns;
	pid_t tid; /* 0 if it is not known */
	bool is_frame;
} ProbeSpan;

typedef struct {
	int64_t time_ns; /* CLOCK_MONOTONIC */
	union {
		uint64_t address;
		const char *type; /* of a garbage collector's block: never freed, and NULL while pending */
	};
	int64_t size;
	double blocks;    /* how many blocks its stack stands for; 0 if it has no stack */
	uint32_t capture; /* the stack's index in the batch that comes with the readings */
	pid_t pid;
	uint16_t slot;   /* tells the process's threads apart */
	uint16_t kind;   /* a HeapKind */
	uint16_t header; /* bytes that a wrapper put before the block; it may free from there */
} HeapEvent;

enum { ALLOCATION_CLASSES = 64 };

typedef struct {
	GArray *probes; /* ProbeReading, of the probes that have changed */
	GArray *spans;  /* ProbeSpan: slow calls and frames */
	GPtrArray *notes;
	int64_t lost_spans;
	int64_t cost_ps; /* of a timed call; 0 if nothing is timed */

	GArray *heap_events;
	int64_t allocated_bytes[ALLOCATION_CLASSES], allocated_blocks[ALLOCATION_CLASSES];
	int64_t gc_bytes, gc_blocks; /* the part of those that garbage collectors allocated */
	int64_t gc_grown_bytes;
	GPtrArray *uncounted; /* the names of heaps that have no probes; they are never freed */
	int64_t lost_stacks;
	int64_t heap_gaps; /* how many of the notes tell of allocations or frees that were not seen */
} Readings;

Readings *readings_new(void);
void readings_free(Readings *readings);

/* These add a note to the profile. The second is for allocations or frees that were not seen. */
G_GNUC_PRINTF(2, 3) void readings_note(Readings *readings, const char *format, ...);
#define readings_note_gap(readings, ...)                                                           \
	(readings_note(readings, __VA_ARGS__), (readings)->heap_gaps++)
