/* Traces a process on a thread of its own, and hands on batches of captures. At each tick the
 * sampler interrupts a thread, ptrace/stops.h decodes and repairs the stop, and tracer.c's
 * on_stop() has the sampler copy the registers and the stack.
 *
 * Tracing ends by the exit of the tracer's thread, since PTRACE_DETACH takes a stop and would
 * disturb sleepers. To pause, end the tracer and start another. A thread is detached only for
 * LeakSanitizer (ptrace/leak_check.h), as a crashing init (ptrace/faults.h), as an unwanted child,
 * or at the end if ignored signals keep coming (ptrace/ignored_signals.h).
 *
 * While a tracer runs, SIGCHLD must be blocked in every thread, and no other thread may wait for
 * the traced processes. */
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

/* Ends the tracer if need be, and frees it. On return no thread is traced. */
TraceOutcome tracer_finish(Tracer *tracer);
