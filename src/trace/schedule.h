/* When to sample. Time is cut into slots of one interval, and each slot's tick falls at a random
 * point in it, so that a periodic program cannot run in step with the sampler. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* A point in the recording: how many slots have passed, and how many of their ticks were taken. */
typedef struct {
	int64_t slots;
	int64_t ticks;
} Mark;

typedef struct {
	int64_t origin_ns;
	int64_t interval_ns;
	GRand *random;
	double budget; /* the share of one CPU that ticks may cost */

	Mark now;          /* includes the tick being taken */
	Mark previous;     /* as of the tick before */
	bool was_late;     /* the current tick */
	int64_t missed;    /* slots without a tick */
	int64_t throttled; /* those of them that were left out on purpose */

	int64_t next_slot;
	int64_t next_ns;
	double cost_ns; /* of a tick, averaged */
	double owed;    /* the fraction of a slot still to be left out */
} Schedule;

Schedule schedule_init(int64_t origin_ns, int64_t interval_ns, double budget, uint32_t seed);
void schedule_clear(Schedule *schedule);

/* Takes the tick that is due and plans the next. Ticks that are overdue are missed, never caught
 * up. */
void schedule_take(Schedule *schedule, int64_t now_ns);

/* Leaves out the tick that is due. */
void schedule_skip(Schedule *schedule, int64_t now_ns);

/* Reports what the last tick cost. Over budget, ticks are left out at even distances. */
void schedule_charge(Schedule *schedule, int64_t cost_ns);

/* Counts as missed the slots that ended by `now_ns` without a tick. */
void schedule_finish(Schedule *schedule, int64_t now_ns);

/* The mark for a thread that appears at `now_ns`. */
Mark schedule_mark_at(const Schedule *schedule, int64_t now_ns);
