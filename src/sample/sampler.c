#include "sample/sampler.h"

#include <poll.h>
#include <sched.h>

#include "os/scheduling.h"
#include "ptrace/ignored_signals.h"
#include "ptrace/stops.h"
#include "sample/alarm.h"
#include "sample/capture/batcher.h"
#include "sample/capture/mutexes.h"
#include "sample/capture/rest.h"
#include "sample/membership.h"
#include "sample/sources/cpu_times.h"
#include "sample/sources/interrupt.h"
#include "sample/sources/kernel_timer.h"
#include "sample/sources/off_cpu.h"
#include "sample/sources/on_cpu.h"
#include "sample/sources/perf_session.h"
#include "sample/sources/processors.h"
#include "sample/sources/resident.h"
#include "sample/tick.h"

/* The share of a CPU that sampling may take before its rate is lowered. */
#define BUDGET 0.4
/* Time for the unwinder to ask for a sleeper's registers. */
#define ONCE_LEAST (100 * MILLISECOND)
#define ONCE_MOST SECOND

static void drain_rings(SampledProcess *process)
{
	timers_drain_process(process);
	perf_session_drain_process(process);
}

Sampler *sampler_new(const SampleOptions *options, TraceeSet *set, int stop_fd, GError **error)
{
	Sampler *sampler = g_new(Sampler, 1);

	*sampler = (Sampler){
		.options = options,
		.set = set,
		.deadline_ns = options->end_ns,
		.end_ns = NEVER,
		.checkpoint_due_ns = NEVER,
		.polls_due_ns = NEVER,
		.timer_cost_ns = scheduling_timer_cost_ns(),
		.sought = g_ptr_array_new(),
		.batcher = batcher_new(),
		.processors = processors_new(),
		.off_cpu = off_cpu_new(),
		.timers = timers_new(options),
		.resident = resident_new(),
		.mutexes = mutexes_new(),
		.drain_rings = drain_rings,
		.follow = perf_session_follow,
	};
	if (perf_session_create(sampler, stop_fd, error))
		return sampler;
	sampler_free(sampler);
	return NULL;
}

void sampler_free(Sampler *sampler)
{
	if (!sampler)
		return;
	perf_session_free(sampler->perf_session);
	timers_free(sampler->timers);
	processors_free(sampler->processors);
	alarm_free(sampler->alarm);
	batcher_free(sampler->batcher);
	schedule_clear(&sampler->schedule);
	g_ptr_array_unref(sampler->mutexes);
	g_ptr_array_unref(sampler->sought);
	g_free(sampler->resident);
	g_free(sampler->off_cpu);
	g_free(sampler);
}

/* The active threads come first. */
static void visit_threads(Sampler *sampler, void (*visit)(SampledThread *thread))
{
	const GQueue *queues[] = { &sampler->active, &sampler->dozing, &sampler->dormant,
		                       &sampler->unseen };

	for (size_t i = 0; i < G_N_ELEMENTS(queues); i++)
		for (const GList *link = queues[i]->head; link; link = link->next)
			visit(link->data);
}

static void read_stats(const GQueue *threads)
{
	for (const GList *link = threads->head; link; link = link->next)
		thread_read_stats(link->data);
}

void sampler_prepare(Sampler *sampler)
{
	if (sampler->deadline_ns > clock_now()) {
		off_cpu_find_runnable(sampler);
		ignored_guard_leaders(sampler->set);
	}
	perf_session_follow_all(sampler);
}

void sampler_start(Sampler *sampler)
{
	const SampleOptions *options = sampler->options;
	if (sampler->started || sampler->set->leaving)
		return;

	sampler->started = true;
	sampler->alarm = alarm_new();
	perf_session_follow_all(sampler);
	off_cpu_start(sampler);
	read_stats(&sampler->unseen);
	read_stats(&sampler->active); /* last, since theirs change */
	int64_t now = clock_now();

	if (options->begin)
		sampler->deadline_ns = options->begin(options->context, now);
	sampler->schedule =
	    schedule_init(now, options->interval_ns, g_get_num_processors() == 1 ? BUDGET / 2 : BUDGET,
	                  g_random_int());
	sampler->checkpoint_due_ns = now + MIN(options->preview_ns, options->checkpoint_ns);
	sampler->delivered_cpu_ns = clock_read(CLOCK_THREAD_CPUTIME_ID);
	membership_start(sampler);
	processors_aim(sampler->processors, sampler->schedule.next_ns);
	search_plan(sampler);
}

/* A thread that waits for a CPU anyway loses nothing while it waits for us, so it can have lost no
 * more than the time that we were at work. */
static void deliver(Sampler *sampler, int64_t end_ns)
{
	TraceCounters *counters = &batcher_batch(sampler)->counters;
	int64_t cpu_ns = clock_read(CLOCK_THREAD_CPUTIME_ID);

	if (!sampler->started)
		counters->taken_ns = 0;
	else if (!sampler->options->stop_all)
		counters->taken_ns = MIN(counters->taken_ns, cpu_ns - sampler->delivered_cpu_ns);
	counters->taken_ns += sampler->started ? sampler->kernel_taken_ns : 0;
	sampler->kernel_taken_ns = 0;
	sampler->delivered_cpu_ns = cpu_ns;
	batcher_deliver(sampler, end_ns);
}

static void begin_thread_gap(SampledThread *thread)
{
	rest_report(thread);
	batcher_begin_gap(thread);
}

bool sampler_begin_gap(Sampler *sampler)
{
	if (sampler->gap_from_ns || sampler->set->leaving)
		return false;
	sampler->gap_from_ns = clock_now();
	sampler->stops_before_gap = sampler->set->counters;
	if (sampler->started)
		visit_threads(sampler, begin_thread_gap);
	return true;
}

/* Forgets the stops that ended in the gap, and the gap's part of those that go on. */
static void discount_stops(Sampler *sampler)
{
	StopCounters *counters = &sampler->set->counters;
	int64_t now_ns = clock_now();

	sampler->stops_before_gap.short_transfers = counters->short_transfers;
	*counters = sampler->stops_before_gap;
	for (const GList *link = sampler->set->all.head; link; link = link->next) {
		Tracee *tracee = link->data;
		tracee->held_since_ns = now_ns - MAX(sampler->gap_from_ns - tracee->held_since_ns, 0);
	}
}

/* Every mark in time moves on by the length of the gap, so no span or weight includes it. */
bool sampler_end_gap(Sampler *sampler)
{
	const SampleOptions *options = sampler->options;
	if (!sampler->gap_from_ns)
		return false;

	discount_stops(sampler);
	if (sampler->started) {
		batcher_read_sampled_maps(sampler);
		deliver(sampler, sampler->gap_from_ns);
	}
	int64_t gap_ns = clock_now() - sampler->gap_from_ns;

	sampler->gap_from_ns = 0;
	sampler->deadline_ns = options->prolong(options->context, gap_ns);
	if (!sampler->started)
		return true;
	for (const GList *link = sampler->set->all.head; link; link = link->next) {
		SampledThread *thread = thread_at(link);

		if (!batcher_end_gap(thread, gap_ns))
			continue;
		thread->rest->seen.time_ns += gap_ns;
		off_cpu_skip(thread, gap_ns);
	}
	batcher_skip(sampler, gap_ns);
	schedule_postpone(&sampler->schedule, gap_ns);
	sampler->checkpoint_due_ns += gap_ns;
	if (sampler->processors)
		search_cancel(sampler);
	return true;
}

int64_t sampler_service(Sampler *sampler)
{
	int64_t polls_ns = tick_complete(sampler);
	int64_t perf_session_ns = perf_session_service(sampler), now = clock_now();
	int64_t resident_ns = resident_service(sampler, now);

	if (now >= sampler->deadline_ns)
		return now;
	if (now >= sampler->checkpoint_due_ns) {
		int64_t period = sampler->options->checkpoint_ns, origin_ns = sampler->schedule.origin_ns;
		sampler->checkpoint_due_ns = origin_ns + ((now - origin_ns) / period + 1) * period;
		if (sampler->options->rotates)
			off_cpu_catch_up(sampler);
		visit_threads(sampler, rest_report);
		cpu_times_collect(sampler);
		batcher_batch(sampler)->complete = true;
	}
	/* Not while a thread waits for its stop to be handled, which comes soon. */
	if (batcher_is_due(sampler, now) &&
	    (batcher_batch(sampler)->complete || !tick_awaits_stops(sampler) ||
	     batcher_is_due(sampler, now - sampler->schedule.interval_ns))) {
		batcher_read_sampled_maps(sampler);
		deliver(sampler, now);
	}
	return MIN(MIN(perf_session_ns, resident_ns), MIN(polls_ns, sampler->checkpoint_due_ns));
}

void sampler_wait(Sampler *sampler, int stop_fd, int64_t until_ns)
{
	const Schedule *schedule = &sampler->schedule;
	bool ticks = sampler->started && schedule->next_ns < sampler->deadline_ns;
	struct pollfd fds[] = { { sampler->set->signal_fd, POLLIN, 0 },
		                    { perf_session_fd(sampler, stop_fd), POLLIN, 0 },
		                    { ticks ? alarm_fd(sampler->alarm) : -1, POLLIN, 0 } };
	struct timespec timeout = clock_timespec(CLAMP(until_ns - clock_now(), 0, SECOND));

	if (ticks)
		alarm_set(sampler->alarm, schedule->next_ns, sampler->search_ticks > 0);
	ppoll(fds, G_N_ELEMENTS(fds), ticks && schedule->next_ns <= until_ns ? NULL : &timeout, NULL);
	if (sampler->perf_session)
		perf_session_note_takeover(sampler, sched_getcpu(), clock_now());
}

bool sampler_is_done(const Sampler *sampler)
{
	if (!sampler->options->once)
		return false;
	bool is_complete = sampler->schedule.now.ticks > 2 && sampler->set->interrupted.length == 0;

	return clock_now() - sampler->schedule.origin_ns > (is_complete ? ONCE_LEAST : ONCE_MOST);
}

void sampler_leave(Sampler *sampler, int64_t end_ns)
{
	sampler->end_ns = end_ns;
	if (sampler->started)
		visit_threads(sampler, batcher_end_usage);
	timers_drop_all(sampler);
	perf_session_drop_all(sampler);
	g_clear_pointer(&sampler->processors, processors_free);
	g_clear_pointer(&sampler->alarm, alarm_free);
}

void sampler_finish(Sampler *sampler)
{
	direct_finish(sampler);
	off_cpu_finish(sampler);
	stops_drain(sampler->set);
	batcher_read_sampled_maps(sampler);
	tracee_set_release(sampler->set);
	if (sampler->started)
		schedule_finish(&sampler->schedule, sampler->end_ns);
	batcher_batch(sampler)->complete = true;
	deliver(sampler, sampler->end_ns);
}
