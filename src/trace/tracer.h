/* Traces a process on a thread of its own, and hands on batches of captures.
 *
 * A tracer never detaches, since that takes a stop and would disturb sleepers: its thread exits,
 * and the kernel lets the tracees go. To pause, end it and start another. While one runs, SIGCHLD
 * must be blocked in every thread, and no other thread may wait for the traced processes. */
#pragma once

#include "sample/capture/options.h"
#include "trace/hooks.h"

typedef struct {
	pid_t pid;
	bool launched;  /* so tracing ends when it does, even if its children run on */
	bool from_exec; /* the process is about to exec: sample only the new program */
	bool children;
	int wake_fd; /* an eventfd, signalled when the tracer has ended */
	SampleOptions sampling;
	const TracerHooks *hooks;       /* may be NULL */
	void (*on_wait)(void *context); /* called often by a tracer_start() that takes long */
} TracerOptions;

typedef struct Tracer Tracer;

/* Returns once every thread is traced. A refusal says why, and what to do about it. */
Tracer *tracer_start(const TracerOptions *options, GError **error);

bool tracer_has_ended(const Tracer *tracer);

/* Whether a launched command is stopped by job control. `wake_fd` is signalled when it stops. */
bool tracer_target_is_suspended(const Tracer *tracer);

/* Ends the tracer if need be, and frees it. On return the tracees are free. */
TraceOutcome tracer_finish(Tracer *tracer);
