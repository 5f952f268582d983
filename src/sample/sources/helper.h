/* A thread that takes one CPU for the tracer, which is on another.
 *
 * An interrupt sent from another CPU takes microseconds to arrive, and a system call or page fault
 * made in that time takes the sample. A CPU's own timer has no such bias. So the helper wakes from
 * one, and keeps the CPU for the moment that the tracer needs to find the thread that it preempted
 * and to post the interrupt. */
#pragma once

#include "sample/sources/preemption.h"

typedef struct Helper Helper;

Helper *helper_new(int cpu);

/* Does not wait for the CPU, which a real-time thread may never give up. */
void helper_free(Helper *helper);

/* False if the CPU is outside our cpuset. */
bool helper_can_run(const Helper *helper);

typedef enum {
	CLAIM_HELD,   /* helper_arm() must follow soon */
	CLAIM_MISSED, /* it gave up waiting for the tracer */
	CLAIM_ABSENT, /* it was not let onto its CPU in time */
} Claim;

/* For an armed helper, at about its time. Waits briefly until it has the CPU. Sets `preemption`,
 * unless it was absent. */
Claim helper_claim(Helper *helper, Preemption *preemption);

/* Lets go of the CPU if it is held, and sets when to take it next, which may be NEVER. */
void helper_arm(Helper *helper, int64_t due_ns);
