/* Takes a sample of one thread, once a source has chosen it. A sleeper is read through /proc and
 * left asleep. Any other thread is interrupted, and sampled at its next stop, whatever the reason
 * for that stop turns out to be. The thread's `stats` must just have been read. */
#pragma once

#include "sample/capture/sampler_state.h"

/* The time that a running sample stands for; observation.h explains. */
typedef struct {
	int64_t span_ns, weight_ns;
	double lost_share;
} Coverage;

/* That of the current tick, if it stands for this many. */
Coverage coverage_of_ticks(const Sampler *sampler, int ticks);

void observe_begin_thread(SampledThread *thread);

/* Before its exit is reaped. If it was found on a CPU and never stopped, it was exiting. */
void observe_end_thread(SampledThread *thread, Fate fate);

/* Once a tick, for a thread that has yet to stop. If it is not exiting now, then an exit
 * before its stop is no reason to charge that with the tick that found it. */
void observe_review(SampledThread *thread);

/* Whether a sample waits for its next stop. */
bool observe_is_pending(const SampledThread *thread);

/* Whether such a sample was asked for at the current tick. */
bool observe_is_awaited(const SampledThread *thread);

/* Whether it has run on since then, by its latest counts, as it can only in the kernel. */
bool observe_is_in_long_call(const SampledThread *thread);

/* When it was asked for. */
int64_t observe_asked_ns(const SampledThread *thread);

/* It is proved that the thread was on a CPU until we took that, at `since_ns`. */
void observe_preempted(SampledThread *thread, Coverage coverage, int64_t since_ns);

typedef struct {
	bool was_preempted; /* by the tracer, at `since_ns` */
	int64_t since_ns;
	/* An interrupt from another CPU slides to the thread's next system call or page fault, so a
	 * sample that lands in one proves nothing, and is dropped unless this is set. */
	bool accepts_skid;
} RunHint;

/* It is runnable, and may be on a CPU. Its stop will tell whether it was. */
void observe_runnable(SampledThread *thread, Coverage coverage, RunHint hint);

/* It is runnable, and its stack is wanted only if it waits for a CPU. A short wait often ends
 * between the moment that we meant to look and the look itself, and we then keep the thread from
 * its CPU and its next wait. So if it was still asleep at that moment, this is also a sample of its
 * wait, for `span_ns`. */
void observe_queued(SampledThread *thread, int64_t span_ns);

/* It sleeps at `point`. False if it woke while its stack was being copied. */
bool observe_asleep(SampledThread *thread, const SleepPoint *point, int64_t span_ns);

/* Whether the unwinder has asked for the registers of this sleeper, and it can be stopped for them.
 */
bool observe_wants_registers(SampledThread *thread);

/* The two halves of a stop: only the copying is done while the thread is held. The first returns
 * whether the stop is a sample. */
bool observe_stop(SampledThread *thread, const Stop *stop);
void observe_after_stop(SampledThread *thread, const Stop *stop);
