/* Takes a sample of one thread, once a source has chosen it. A sleeping thread is read through
 * /proc and left asleep. Any other thread is interrupted, and sampled at its next stop, whatever
 * the reason for that stop turns out to be. The thread's `stats` must just have been read. */
#pragma once

#include "sample/capture/sampler_state.h"

/* The time that a running sample stands for; observation.h explains. */
typedef struct {
	int64_t span_ns, weight_ns;
	double lost_share;
} Coverage;

/* The coverage of the current tick, if it stands for this many. */
Coverage coverage_of_ticks(const Sampler *sampler, int ticks);

void observe_begin_thread(SampledThread *thread);

/* Before a thread's exit is reaped. If it was found on a CPU and never stopped, it was exiting. */
void observe_end_thread(SampledThread *thread, TraceeFate fate);

/* Once a tick, for a thread that has yet to stop. If the thread is not exiting now, the tick that
 * found it running is not charged to an exit that comes before its stop. */
void observe_review(SampledThread *thread);

/* Whether a sample waits for the thread's next stop. */
bool observe_is_pending(const SampledThread *thread);

/* Whether such a sample was asked for at the current tick. */
bool observe_is_awaited(const SampledThread *thread);

/* Whether the thread has run on since its interrupt, which it can do only in the kernel. */
bool observe_is_in_long_call(const SampledThread *thread);

/* When the pending sample was asked for. */
int64_t observe_asked_ns(const SampledThread *thread);

/* For a thread that is proved to have been on a CPU until we preempted it, at `since_ns`. */
void observe_preempted(SampledThread *thread, Coverage coverage, int64_t since_ns);

typedef struct {
	bool was_preempted; /* by the tracer, at `since_ns` */
	int64_t since_ns;
	/* An interrupt from another CPU skids to the thread's next system call or page fault, so a
	 * sample that lands in one proves nothing, and is dropped unless this is set. */
	bool accepts_skid;
	bool is_for_callers; /* the stop counts as no running sample, since a timer takes those */
} RunHint;

/* For a runnable thread that may be on a CPU. Its stop will tell whether it was. */
void observe_runnable(SampledThread *thread, Coverage coverage, RunHint hint);

/* For a runnable thread whose stack is wanted only if it waits for a CPU. A short wait often ends
 * between the time that a poll was meant for and the poll itself, and we then keep the thread from
 * its CPU. If it was still asleep at that time, this also samples its wait, for `span_ns`. */
void observe_queued(SampledThread *thread, int64_t span_ns);

/* For a thread that sleeps at `point`. False if it woke while its stack was being copied. */
bool observe_asleep(SampledThread *thread, const SleepPoint *point, int64_t span_ns);

/* Whether the unwinder needs this sleeping thread's registers, and a stop for them is harmless. */
bool observe_wants_registers(SampledThread *thread);

/* The two halves of a stop: only the copying is done while the thread is stopped. The first returns
 * whether the stop is a sample. */
bool observe_stop(SampledThread *thread, const Stop *stop);
void observe_after_stop(SampledThread *thread, const Stop *stop);
