/* Traces a process on a thread of its own, and hands on batches of captures.
 *
 * A tracer never detaches, since that takes a stop and would disturb sleepers: its thread exits,
 * and the kernel lets the tracees go. To pause, end it and start another. While one runs, SIGCHLD
 * must be blocked in every thread, and no other thread may wait for the traced processes. */
#pragma once

#include "event/counter.h"
#include "trace/capture.h"
#include "trace/hooks.h"

typedef struct {
	pid_t pid;
	int64_t interval_ns;
	int64_t end_ns;        /* CLOCK_MONOTONIC, or NEVER */
	int64_t checkpoint_ns; /* how often to deliver a complete batch */
	int64_t preview_ns;    /* when to deliver one more, ahead of the first; or NEVER */
	bool launched;         /* so tracing ends when it does, even if its children run on */
	bool from_exec;        /* the process is about to exec: sample only the new program */
	bool children;
	bool stop_all;
	bool unwind_live;
	bool once;   /* end when each thread has one sample */
	int wake_fd; /* an eventfd, signalled when the tracer has ended */
	CounterChoice events;
	ModuleSet *modules;
	const TracerHooks *hooks; /* may be NULL */

	/* All are called on the tracer's thread. */
	void *context;
	void (*deliver)(void *context, CaptureBatch *batch); /* takes the batch, and must not block */
	size_t (*backlog)(void *context); /* the bytes of delivered batches that are still held */
	bool (*wants_thread)(void *context, const char *name, pid_t tid); /* NULL for all */
	void (*unwind)(void *context, pid_t tid, const MapsSpan *maps, CallChain *chain);
} TracerOptions;

typedef struct {
	bool target_ended;
	int wait_status;   /* as from waitpid, if it ended. A child of ours has then been reaped. */
	bool had_children; /* that were not traced */
} TraceOutcome;

typedef struct Tracer Tracer;

/* Returns once every thread is traced. A refusal says why, and what to do about it. */
Tracer *tracer_start(const TracerOptions *options, GError **error);

bool tracer_has_ended(const Tracer *tracer);

/* Whether a launched command is stopped by job control. `wake_fd` is signalled when it stops. */
bool tracer_target_is_suspended(const Tracer *tracer);

/* Ends the tracer if need be, and frees it. On return the tracees are free. */
TraceOutcome tracer_finish(Tracer *tracer);
