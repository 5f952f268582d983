/* When to sample. Time is cut into slots of one interval, and slots are grouped into strata. Each
 * stratum has one tick, at a random point, so that a periodic program cannot run in step with the
 * sampler. A stratum is one slot, unless ticks cost too much. Its length is fixed before its tick
 * is drawn, so a sample that is weighted by that length is unbiased, however the length varies. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* A point in the recording, and the ticks taken until then. */
typedef struct {
	int64_t time_ns;
	int64_t ticks;
} TickMark;

typedef struct {
	int64_t origin_ns;
	int64_t interval_ns;
	GRand *random;
	double budget; /* the share of one CPU that ticks may cost */
	/* If above 1, strata have at least this many slots, and each slot counts as a tick. This is for
	 * while the kernel's timer takes the samples. */
	int64_t stride;
	double least_slots; /* in a stratum on average, however little a tick costs */

	TickMark now;      /* the end of the stratum of the tick being taken */
	TickMark previous; /* the same for the tick before */
	int64_t weight_ns; /* the time between those two, less any long gap without ticks */
	int64_t missed;    /* slots without a tick */
	int64_t throttled; /* those of them that were left out on purpose */

	int64_t next_slot, next_slots; /* the next stratum, */
	int64_t next_ticks;            /* what its tick counts as, */
	int64_t next_ns;               /* and when that is due */
	double cost_ns;                /* of a tick, averaged */
	double owed;                   /* the fraction of a slot still to be left out */
} Schedule;

Schedule schedule_init(int64_t origin_ns, int64_t interval_ns, double budget, uint32_t seed);
void schedule_clear(Schedule *schedule);

/* Takes the tick that is due and plans the next. Ticks that are overdue are missed, never caught
 * up. */
void schedule_take(Schedule *schedule, int64_t now_ns);

/* Leaves out the tick that is due. */
void schedule_skip(Schedule *schedule, int64_t now_ns);

/* Moves every slot, past and future, this much later. */
void schedule_postpone(Schedule *schedule, int64_t gap_ns);

/* Reports what the last tick cost. Over budget, later strata grow longer. */
void schedule_charge(Schedule *schedule, int64_t cost_ns);

/* Counts as missed the slots that ended by `now_ns` without a tick. */
void schedule_finish(Schedule *schedule, int64_t now_ns);
