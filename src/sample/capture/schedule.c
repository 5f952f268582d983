#include "sample/capture/schedule.h"

/* One expensive tick, such as the first sight of a thousand threads, must not lower the rate. */
enum { COST_AVERAGED_OVER = 16, COST_RISE_MOST = 4 };
enum { WAKING_TAKES_NS = 400000 }; /* at most, on a machine that is not short of CPUs */
enum { WEIGHT_MOST_STRATA = 8 };

static int64_t slot_at(const Schedule *schedule, int64_t time_ns)
{
	return (time_ns - schedule->origin_ns) / schedule->interval_ns;
}

static void plan(Schedule *schedule, int64_t slot)
{
	double slots_per_tick = schedule->cost_ns / (schedule->budget * (double)schedule->interval_ns);

	slots_per_tick = MAX(slots_per_tick, schedule->least_slots);
	schedule->next_ticks = MAX(schedule->stride, 1);
	schedule->owed += MAX(slots_per_tick - (double)schedule->next_ticks, 0);
	int64_t left_out = (int64_t)schedule->owed;

	schedule->owed -= (double)left_out;
	schedule->next_slot = slot;
	schedule->next_slots = schedule->next_ticks + left_out;
	schedule->next_ns = schedule->origin_ns + slot * schedule->interval_ns +
	                    (int64_t)(g_rand_double(schedule->random) *
	                              (double)(schedule->next_slots * schedule->interval_ns));
}

Schedule schedule_init(int64_t origin_ns, int64_t interval_ns, double budget, uint32_t seed)
{
	Schedule schedule = { origin_ns, interval_ns, g_rand_new_with_seed(seed), .budget = budget,
		                  .now.time_ns = origin_ns };

	plan(&schedule, 0);
	return schedule;
}

void schedule_clear(Schedule *schedule)
{
	g_clear_pointer(&schedule->random, g_rand_free);
}

/* A tick may run into the slot after its stratum: one near the end always does. A late one takes
 * the current slot too, or the next tick would follow before the target had run again. */
static int64_t end_slot(const Schedule *schedule, int64_t now_ns)
{
	bool is_late = now_ns - schedule->next_ns > MAX(schedule->interval_ns / 2, WAKING_TAKES_NS);

	return MAX(schedule->next_slot + schedule->next_slots, slot_at(schedule, now_ns) + is_late);
}

void schedule_take(Schedule *schedule, int64_t now_ns)
{
	int64_t end = end_slot(schedule, now_ns);

	schedule->previous = schedule->now;
	schedule->now = (TickMark){ schedule->origin_ns + end * schedule->interval_ns,
		                        schedule->now.ticks + schedule->next_ticks };
	schedule->weight_ns = MIN(schedule->now.time_ns - schedule->previous.time_ns,
	                          WEIGHT_MOST_STRATA * schedule->next_slots * schedule->interval_ns);
	schedule->missed = end - schedule->now.ticks;
	schedule->throttled += schedule->next_slots - schedule->next_ticks;
	plan(schedule, end);
}

void schedule_skip(Schedule *schedule, int64_t now_ns)
{
	schedule->throttled += schedule->next_slots;
	plan(schedule, end_slot(schedule, now_ns));
}

void schedule_postpone(Schedule *schedule, int64_t gap_ns)
{
	schedule->origin_ns += gap_ns;
	schedule->previous.time_ns += gap_ns;
	schedule->now.time_ns += gap_ns;
	schedule->next_ns += gap_ns;
}

void schedule_charge(Schedule *schedule, int64_t cost_ns)
{
	double allowed = schedule->budget * (double)schedule->interval_ns;
	double counted = MIN((double)cost_ns, COST_RISE_MOST * MAX(schedule->cost_ns, allowed));

	schedule->cost_ns += (counted - schedule->cost_ns) / COST_AVERAGED_OVER;
}

void schedule_finish(Schedule *schedule, int64_t now_ns)
{
	int64_t slots = slot_at(schedule, MAX(now_ns, schedule->now.time_ns));

	schedule->missed = slots - schedule->now.ticks;
	schedule->throttled = MIN(schedule->throttled, schedule->missed);
}
