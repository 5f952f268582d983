/* The proof that a thread was on a CPU.
 *
 * One of our threads sleeps on a timer of that CPU, and takes the CPU when the timer expires. The
 * thread that it preempts left at the very moment that ours arrived, and the scheduler shows that
 * moment for both. A thread that is merely runnable, having woken or been preempted before, shows
 * another. */
#pragma once

#include "os/procfs.h"

/* One of our threads has got a CPU. */
typedef struct {
	int cpu;
	int64_t due_ns, woke_ns;
	/* False if the scheduler kept ours waiting. It then got the CPU when the other thread went to
	 * sleep or woke another, which is no fair moment to sample that thread. */
	bool is_fair;
	/* Bounds on the moment, as procfs_switch_time() gives it; 0 if the CPU was ours already. The
	 * second is exact, unless a thread was woken onto the CPU before ours could read it. */
	int64_t switch_from_ns, switch_ns;
} Preemption;

/* From when the other thread lost time: the timer's interrupt comes before ours wakes. */
int64_t preemption_began_ns(int64_t due_ns, int64_t woke_ns);

/* What a thread must know of itself to tell that. */
typedef struct {
	ThreadFiles files;
	bool is_real_time;
	int64_t slept_ns, cpu_ns, queued_ns; /* as it went to sleep */
	int64_t sleeping_cpu_ns;             /* what going to sleep takes after that; seldom less */
} Preempter;

/* For the calling thread. */
Preempter preempter_init(void);
void preempter_clear(Preempter *preempter);

/* The last call before it sleeps until `due_ns`, and the first one after. */
void preempter_before_sleep(Preempter *preempter);
Preemption preempter_after_sleep(Preempter *preempter, int64_t due_ns);
