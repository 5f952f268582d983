#include "sample/tick.h"

#include "os/scheduling.h"
#include "ptrace/stops.h"
#include "sample/capture/mutexes.h"
#include "sample/capture/observe.h"
#include "sample/exit_hold.h"
#include "sample/sources/kernel_timer.h"
#include "sample/sources/off_cpu.h"
#include "sample/sources/on_cpu.h"
#include "sample/tick_timer.h"

#define SATURATION_PERIOD (200 * MILLISECOND)
/* Charged for any tick, so that the tracer sleeps in between: only waking proves a preemption. */
#define TICK_COST_LEAST (30 * MICROSECOND)
#define SPIN_LIMIT (40 * MICROSECOND)
#define STOP_ALL_LIMIT (20 * MILLISECOND)
#define STRIDE_MOST (16 * MILLISECOND)

enum {
	BACKLOG_MAX_BYTES = 32 << 20, /* beyond this, ticks are left out */
	DELAY_WEIGHT = 4,             /* time for which the target is delayed counts extra */
	POLL_DELAY_LEAST_NS = 100000,
	POLL_DELAY_MOST_NS = 300000,
	AWAITED_MOST = 64,
	NO_CPU = -1,
};

/* Lists the threads that this tick has interrupted, but for those on `except_cpu`. */
static size_t list_awaited(const Sampler *sampler, int except_cpu, pid_t tids[AWAITED_MOST])
{
	size_t count = 0;

	for (const GList *link = sampler->set->interrupted.tail; link && count < AWAITED_MOST;
	     link = link->prev) {
		const SampledThread *thread = thread_at(link);
		if (observe_is_awaited(thread) && thread->stat.cpu != except_cpu)
			tids[count++] = thread->tracee->tid;
	}
	return count;
}

bool tick_awaits_stops(const Sampler *sampler)
{
	pid_t tids[AWAITED_MOST];

	return list_awaited(sampler, NO_CPU, tids) > 0;
}

/* Spinning halves the time that a thread is stopped, but only one on another CPU can stop
 * meanwhile. On a saturated machine, a preempted thread must first wait for its CPU. */
static void collect_stops(Sampler *sampler, int own_cpu)
{
	pid_t tids[AWAITED_MOST];
	size_t count = list_awaited(sampler, own_cpu, tids);
	int64_t end_ns =
	    clock_now() + (sampler->is_saturated && sampler->search_ticks > 0 ? 0 : SPIN_LIMIT);

	do {
		for (size_t i = count; i-- > 0;)
			if (stops_handle_thread(sampler->set, tids[i]))
				tids[i] = tids[--count];
	} while (count > 0 && clock_now() < end_ns);
}

/* A thread asked at an earlier tick cannot stop just now, and is not waited for. */
static void finish_stop_all(Sampler *sampler)
{
	pid_t tids[AWAITED_MOST];

	for (int64_t end = clock_now() + STOP_ALL_LIMIT;
	     list_awaited(sampler, NO_CPU, tids) > 0 && clock_now() < end;) {
		tracee_set_wait(sampler->set, MIN(end, stops_due_ns(sampler->set)));
		stops_service(sampler->set);
	}
	sampler->is_stopping_all = false;
	exit_hold_resume_others(sampler);
}

/* While the kernel's timer takes all running samples and no wait begins or ends, a tick has little
 * to do, and only takes a CPU from the target. So the stride is long unless a source objects. */
static void pace(Sampler *sampler)
{
	Schedule *schedule = &sampler->schedule;

	schedule->stride = sampler->mutexes->len > 0 ? 1 : STRIDE_MOST / schedule->interval_ns;
	schedule->least_slots = 1;
	SOURCES_CALL(sampler, pace, sampler);
}

/* The machine is saturated if less than half a CPU was idle. */
static void check_saturation(Sampler *sampler, int64_t now_ns)
{
	int64_t idle_ns = scheduling_idle_ns();

	sampler->is_saturated = sampler->idle_read_ns != 0 &&
	                        2 * (idle_ns - sampler->idle_ns) < now_ns - sampler->idle_read_ns;
	sampler->idle_ns = idle_ns;
	sampler->idle_read_ns = now_ns;
}

/* A long tick may only have been preempted. Our CPU time tells, but costs a system call. */
static void account_overhead(Sampler *sampler, int64_t between_ticks_ns, int64_t tick_ns)
{
	int64_t cost_ns = between_ticks_ns + tick_ns;

	if (cost_ns > (int64_t)(sampler->schedule.budget * (double)sampler->schedule.interval_ns) / 2) {
		int64_t cpu_ns = clock_read(CLOCK_THREAD_CPUTIME_ID);
		int64_t ticks = MAX(sampler->schedule.now.ticks - sampler->charged.ticks, 1);

		cost_ns = MIN(cost_ns, (cpu_ns - sampler->charged.time_ns) / ticks);
		sampler->charged = (TickMark){ cpu_ns, sampler->schedule.now.ticks };
	}
	cost_ns = MAX(cost_ns, TICK_COST_LEAST);
	schedule_charge(&sampler->schedule,
	                MAX(cost_ns, DELAY_WEIGHT * MIN(sampler->delay_ns, cost_ns)));
	sampler->cost_ns = sampler->delay_ns = 0;
}

static void poll_threads(Sampler *sampler)
{
	sampler->polls_due_ns = NEVER;
	SOURCES_CALL(sampler, poll, sampler);
	mutexes_review(sampler);
	kernel_timer_follow(sampler);
}

/* Polls that are delayed come at a random moment, and at the latest with the next tick. */
static void plan_polls(Sampler *sampler)
{
	bool may_delay =
	    sampler->polls_due_ns == NEVER && !sampler->is_stopping_all && !sampler->options->once;
	bool is_delayed = off_cpu_plan_poll(sampler, may_delay);

	if (!may_delay)
		poll_threads(sampler);
	else if (is_delayed)
		sampler->polls_due_ns =
		    clock_now() + g_random_int_range(POLL_DELAY_LEAST_NS, POLL_DELAY_MOST_NS);
	else
		sampler->polls_due_ns = 0; /* once no thread waits for us to handle its stop */
}

static void run_sources(Sampler *sampler, const Preemption *own)
{
	sampler->is_stopping_all = sampler->options->stop_all;
	SOURCES_CALL(sampler, tick, sampler, own);
	collect_stops(sampler, own->cpu);
	for (const GList *link = sampler->set->interrupted.head; link; link = link->next)
		observe_review(thread_at(link));
	plan_polls(sampler);
	if (sampler->is_stopping_all)
		finish_stop_all(sampler);
	on_cpu_plan_tick(sampler);
}

void tick_run(Sampler *sampler)
{
	const SampleOptions *options = sampler->options;
	Schedule *schedule = &sampler->schedule;
	int64_t now = clock_now(), between_ticks_ns = sampler->cost_ns;
	if (!sampler->started || now < schedule->next_ns || schedule->next_ns >= sampler->deadline_ns ||
	    now - sampler->deadline_ns >= schedule->interval_ns)
		return;
	Preemption own = tick_timer_read(sampler->tick_timer, schedule->next_ns);

	if (options->backlog(options->context) > BACKLOG_MAX_BYTES) {
		schedule_skip(schedule, now);
		on_cpu_cancel_tick(sampler);
		return;
	}
	sampler->poll_ns = preemption_began_ns(own.due_ns, own.woke_ns);
	pace(sampler);
	schedule_take(schedule, now);
	run_sources(sampler, &own);
	account_overhead(sampler, between_ticks_ns, clock_now() - now);
	sampler->last_tick_ns = now;
}

int64_t tick_complete(Sampler *sampler)
{
	int64_t now = clock_now();

	if (now >= sampler->polls_due_ns &&
	    (sampler->polls_due_ns > 0 || !tick_awaits_stops(sampler))) {
		if (sampler->polls_due_ns > 0)
			sampler->poll_ns = preemption_began_ns(sampler->polls_due_ns, now);
		poll_threads(sampler);
		sampler->cost_ns += clock_now() - now;
	}
	if (now - sampler->idle_read_ns > SATURATION_PERIOD)
		check_saturation(sampler, now);
	return sampler->polls_due_ns > 0 ? sampler->polls_due_ns : NEVER;
}
