#include "trace/schedule.h"

/* One dear tick, such as the first sight of a thousand threads, must not lower the rate. */
enum { COST_AVERAGED_OVER = 16, COST_RISE_MOST = 4 };
enum { WAKING_TAKES_NS = 400000 }; /* at most, on a machine that is not short of CPUs */

static int64_t slot_at(const Schedule *schedule, int64_t time_ns)
{
	return (time_ns - schedule->origin_ns) / schedule->interval_ns;
}

static void plan(Schedule *schedule, int64_t slot)
{
	double within = g_rand_double(schedule->random) * (double)schedule->interval_ns;

	schedule->next_slot = slot;
	schedule->next_ns = schedule->origin_ns + slot * schedule->interval_ns + (int64_t)within;
}

Schedule schedule_init(int64_t origin_ns, int64_t interval_ns, double budget, uint32_t seed)
{
	Schedule schedule = { origin_ns, interval_ns, g_rand_new_with_seed(seed), .budget = budget };

	plan(&schedule, 0);
	return schedule;
}

void schedule_clear(Schedule *schedule)
{
	g_clear_pointer(&schedule->random, g_rand_free);
}

static bool is_late(const Schedule *schedule, int64_t now_ns)
{
	return now_ns - schedule->next_ns > MAX(schedule->interval_ns / 2, WAKING_TAKES_NS);
}

/* A tick may run into the slot after its own: one near a slot's end always does. A late one takes
 * the current slot, or the next tick would follow before the target had run again. */
static int64_t due_slot(const Schedule *schedule, int64_t now_ns)
{
	return MAX(schedule->next_slot, slot_at(schedule, now_ns) - !is_late(schedule, now_ns));
}

static void plan_after(Schedule *schedule, int64_t slot)
{
	double slots_per_tick = schedule->cost_ns / (schedule->budget * (double)schedule->interval_ns);

	schedule->owed += MAX(slots_per_tick - 1, 0);
	int64_t left_out = (int64_t)schedule->owed;
	schedule->owed -= (double)left_out;
	schedule->throttled += left_out;
	plan(schedule, slot + 1 + left_out);
}

void schedule_take(Schedule *schedule, int64_t now_ns)
{
	int64_t slot = due_slot(schedule, now_ns);

	schedule->was_late = is_late(schedule, now_ns);
	schedule->previous = schedule->now;
	schedule->now = (Mark){ slot + 1, schedule->now.ticks + 1 };
	schedule->missed = schedule->now.slots - schedule->now.ticks;
	plan_after(schedule, slot);
}

void schedule_skip(Schedule *schedule, int64_t now_ns)
{
	schedule->throttled++;
	plan_after(schedule, due_slot(schedule, now_ns));
}

void schedule_charge(Schedule *schedule, int64_t cost_ns)
{
	double allowed = schedule->budget * (double)schedule->interval_ns;
	double counted = MIN((double)cost_ns, COST_RISE_MOST * MAX(schedule->cost_ns, allowed));

	schedule->cost_ns += (counted - schedule->cost_ns) / COST_AVERAGED_OVER;
}

void schedule_finish(Schedule *schedule, int64_t now_ns)
{
	int64_t slots = MAX(schedule->now.slots, slot_at(schedule, now_ns));

	schedule->missed = slots - schedule->now.ticks;
	/* Slots planned to be left out may lie past the end. */
	schedule->throttled = MAX(schedule->throttled - MAX(schedule->next_slot - slots, 0), 0);
}

Mark schedule_mark_at(const Schedule *schedule, int64_t now_ns)
{
	return (Mark){ MAX(schedule->now.slots, slot_at(schedule, now_ns) - 1), schedule->now.ticks };
}
