/* The cure for skid.
 *
 * An interrupt sent from another CPU takes microseconds to arrive, and a system call or page fault
 * made in that time takes the sample. A CPU's own timer has no such bias. So a helper pinned to the
 * thread's CPU wakes from its own timer, which takes the CPU from the thread at a fair instant,
 * and keeps it for the moment that the tracer needs to post the interrupt. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* One of our threads has got a CPU. */
typedef struct {
	int64_t since_ns;  /* NEVER if none has */
	int64_t switch_ns; /* the same moment by procfs_switch_time; 0 if not asked for */
} Takeover;

typedef struct Preempter Preempter;

Preempter *preempter_new(void);
void preempter_free(Preempter *preempter);

/* Waits briefly until no other thread is on `cpu`, which must not be the caller's. On success,
 * sets when that began; preempter_release must follow at once. */
bool preempter_take(Preempter *preempter, int cpu, Takeover *takeover);

/* Also tells the helper when it is wanted next, which saves waking it then, and whether to
 * read `switch_ns` then. */
void preempter_release(Preempter *preempter, int cpu, int64_t next_ns, bool times_switch);

/* For our threads that are in no hurry: when they wake, they take no CPU from the target. */
void preempt_make_patient(void);

/* Asks the scheduler to run the calling thread as soon as its timers expire. Needs no privilege. */
void preempt_make_punctual(void);
