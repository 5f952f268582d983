/* What to sample, and where the samples go. */
#pragma once

#include "perf/counter.h"
#include "sample/capture/capture.h"

typedef struct {
	int64_t interval_ns;
	int64_t end_ns;        /* CLOCK_MONOTONIC, or NEVER; `begin` may move it */
	int64_t checkpoint_ns; /* how often to deliver a checkpoint */
	int64_t preview_ns;    /* when to deliver one more, ahead of the first; or NEVER */
	bool rotates;          /* so any checkpoint may be the last of a file */
	bool is_default_rate;  /* so it may be lowered to spare a busy machine */
	bool stop_all;
	bool unwind_live;
	bool kernel; /* running threads are sampled by the kernel's timer */
	bool native; /* no language runtime is read */
	bool once;   /* end when each thread has one sample */
	CounterChoice events;
	ModuleSet *modules;

	/* All are called on the tracer's thread. */
	void *context;
	int64_t (*begin)(void *context, int64_t now_ns); /* of sampling; returns its end. May be NULL */
	int64_t (*prolong)(void *context, int64_t gap_ns);   /* by a gap; returns the new end */
	void (*deliver)(void *context, CaptureBatch *batch); /* takes the batch, and must not block */
	size_t (*backlog)(void *context); /* the bytes of delivered batches that are still held */
	bool (*wants_thread)(void *context, const ProfileThread *thread); /* NULL for all */
	void (*unwind)(void *context, pid_t tid, const MapsSpan *maps, CallChain *chain);
} SampleOptions;
