/* A thread of ours that preempts one CPU for the tracer, which is on another.
 *
 * An interrupt sent from another CPU takes microseconds to arrive, and a system call or page fault
 * made in that time takes the sample. A CPU's own timer has no such bias. So this thread wakes from
 * that timer, and keeps the CPU for the moment that the tracer needs to find the thread that it
 * preempted and to post the interrupt. */
#pragma once

#include "sample/capture/preemption.h"

typedef struct PreemptThread PreemptThread;

PreemptThread *preempt_thread_new(int cpu);

/* Does not wait for the CPU, which a real-time thread may never give up. */
void preempt_thread_free(PreemptThread *thread);

/* False if the CPU is outside our cpuset. */
bool preempt_thread_can_run(const PreemptThread *thread);

/* For an armed thread, at about its time: waits briefly until it has its CPU, which
 * preempt_thread_arm must then soon release. The result is not fair if the thread had given up
 * waiting for the tracer, and is all zeros if it did not get its CPU in time. */
Preemption preempt_thread_claim(PreemptThread *thread);

/* Releases the CPU if it is claimed, and sets when to preempt it next, which may be NEVER. */
void preempt_thread_arm(PreemptThread *thread, int64_t due_ns);
