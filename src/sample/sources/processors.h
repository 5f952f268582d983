/* The CPUs that the on_cpu source searches, and the timing of the threads that preempt them. */
#pragma once

#include "sample/sources/preempt_thread.h"

/* The recent time for which a CPU was preempted at a fair moment, and that for which not. */
typedef struct {
	double fair_ns, lost_ns;
} Fairness;

typedef struct {
	int number;
	PreemptThread *thread; /* NULL until it is needed */
	bool is_armed;         /* its preempt thread, for the next tick */
	int64_t wanted_until_ns;
	double losses; /* the recent share of its searches that were not fair */
	Fairness fairness;
	pid_t last_found; /* the thread that was last preempted there */
} Processor;

typedef struct {
	GPtrArray *by_number; /* NULL where no thread has been */
	guint wanted;         /* the CPUs to search, besides the tracer's */
	Fairness fairness;    /* of all that can be preempted */
	int64_t lead_ns;      /* how much longer the tracer takes to wake than a preempt thread */
	int64_t spacing_ns;   /* between preempt threads: what a search takes */
	int64_t next_due_ns;  /* when the next to be armed is due */
} Processors;

Processors processors_init(void);
void processors_clear(Processors *processors); /* sets `by_number` to NULL */

Processor *processors_at(Processors *processors, int number);

/* Has that CPU searched until then. Returns whether it was wanted already. */
bool processors_want(Processors *processors, int number, int64_t until_ns);

/* Preempt threads that are armed from now on are for the tick that is due then. */
void processors_aim(Processors *processors, int64_t tick_ns);

/* With `searches`, arms the preempt threads of the wanted CPUs but the caller's; disarms all
 * others. Of many, a few are chosen at random, so that a tick stays short. */
void processors_arm(Processors *processors, bool searches);

/* The share of the wanted CPUs that are searched at a tick. */
double processors_taken_share(const Processors *processors);

/* For when the tick that the threads were armed for is left out. */
void processors_cancel(Processors *processors);

/* For the first claim of a tick, beside the tracer's own preemption. */
void processors_align(Processors *processors, const Preemption *own, const Preemption *other);

/* Reports how long a search of another CPU took. */
void processors_space(Processors *processors, int64_t search_ns);

/* Ends the search of a CPU for a tick of this weight. Its preempt thread yields, and with `again`
 * is armed for the next tick at once, which saves waking it. */
void processors_release(Processors *processors, Processor *processor, bool was_fair,
                        int64_t weight_ns, bool again);

/* Whether the CPU can hardly ever be searched: a real-time thread or a cpuset keeps us off it, the
 * scheduler refuses us, or the kernel does not show when threads switch. */
bool processor_is_out_of_reach(const Processor *processor);

/* 1 if no tick has been lost. */
double fairness_share(Fairness fairness);
