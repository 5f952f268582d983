#include "sample/sampler.h"

#include <poll.h>
#include <sched.h>
#include <unistd.h>

#include "os/scheduling.h"
#include "ptrace/ignored_signals.h"
#include "ptrace/stops.h"
#include "sample/capture/batcher.h"
#include "sample/capture/cpu_times.h"
#include "sample/capture/mutexes.h"
#include "sample/capture/wait_span.h"
#include "sample/exit_hold.h"
#include "sample/listener.h"
#include "sample/source_set.h"
#include "sample/sources/gc_counters.h"
#include "sample/sources/off_cpu.h"
#include "sample/sources/on_cpu.h"
#include "sample/sources/perf_session.h"
#include "sample/tick.h"
#include "sample/tick_timer.h"

/* The share of a CPU that sampling may take before its rate is lowered. */
#define BUDGET 0.4
/* Time for the unwinder to ask for a sleeper's registers. */
#define ONCE_LEAST (100 * MILLISECOND)
#define ONCE_MOST SECOND

Sampler *sampler_new(const SampleOptions *options, TraceeSet *set, int stop_fd, GError **error)
{
	Sampler *sampler = g_new(Sampler, 1);

	*sampler = (Sampler){
		.options = options,
		.set = set,
		.wake_fd = stop_fd,
		.deadline_ns = options->end_ns,
		.end_ns = NEVER,
		.checkpoint_due_ns = NEVER,
		.polls_due_ns = NEVER,
		.timer_cost_ns = scheduling_timer_cost_ns(),
		.search_list = g_ptr_array_new(),
		.batch = capture_batch_new(),
		.online_cpus = (guint)MAX(sysconf(_SC_NPROCESSORS_ONLN), 1),
		.mutexes = mutexes_new(),
	};
	if (source_set_create(sampler, error))
		return sampler;
	sampler_free(sampler);
	return NULL;
}

void sampler_free(Sampler *sampler)
{
	if (!sampler)
		return;
	source_set_destroy(sampler);
	tick_timer_free(sampler->tick_timer);
	capture_batch_free(sampler->batch);
	schedule_clear(&sampler->schedule);
	g_ptr_array_unref(sampler->mutexes);
	g_ptr_array_unref(sampler->search_list);
	g_free(sampler);
}

/* The active threads come first. */
static void visit_threads(Sampler *sampler, void (*visit)(SampledThread *thread))
{
	const GQueue *queues[] = { &sampler->active, &sampler->light, &sampler->dormant,
		                       &sampler->unpolled };

	for (size_t i = 0; i < G_N_ELEMENTS(queues); i++)
		for (const GList *link = queues[i]->head; link; link = link->next)
			visit(link->data);
}

static void read_stats(const GQueue *threads)
{
	for (const GList *link = threads->head; link; link = link->next)
		thread_read_stats(link->data);
}

static void activate_if_runnable(SampledThread *thread)
{
	thread_refresh(thread, 0);
	thread_read_stats(thread); /* now, since opening the file is slow */
	bool is_runnable = thread->stat.state == 'R';

	thread_move(thread, is_runnable ? &thread->sampler->active : thread->queue);
	if (!is_runnable)
		thread_files_close(&thread->tracee->files, FILE_SCHEDSTAT + 1);
}

static void activate_first_threads(Sampler *sampler)
{
	while (sampler->unpolled.head && sampler->active.length < FEW_THREADS) {
		SampledThread *thread = sampler->unpolled.head->data;

		thread_move(thread, &sampler->active);
		thread_refresh(thread, 0);
	}
}

/* The runnable threads are made active, so that the first tick can find them on a CPU. */
void sampler_prepare(Sampler *sampler)
{
	if (sampler->deadline_ns > clock_now()) {
		sampler_visit_queue(sampler, &sampler->unpolled, G_MAXUINT, NEVER, activate_if_runnable);
		ignored_signals_guard_leaders(sampler->set);
	}
	SOURCES_CALL(sampler, prepare, sampler);
}

void sampler_start(Sampler *sampler)
{
	const SampleOptions *options = sampler->options;
	if (sampler->started || sampler->set->leaving)
		return;

	sampler->started = true;
	sampler->tick_timer = tick_timer_new();
	SOURCES_CALL(sampler, prepare, sampler);
	activate_first_threads(sampler);
	read_stats(&sampler->unpolled);
	read_stats(&sampler->active); /* last, since theirs change */
	int64_t now = clock_now();

	if (options->begin)
		sampler->deadline_ns = options->begin(options->context, now);
	sampler->schedule =
	    schedule_init(now, options->interval_ns, g_get_num_processors() == 1 ? BUDGET / 2 : BUDGET,
	                  g_random_int());
	sampler->checkpoint_due_ns = now + MIN(options->preview_ns, options->checkpoint_ns);
	sampler->delivered_cpu_ns = clock_read(CLOCK_THREAD_CPUTIME_ID);
	listener_start(sampler);
	on_cpu_start(sampler);
}

/* A thread that waits for a CPU anyway loses nothing while it waits for us, so it can have lost no
 * more than the time that we were at work. */
static void deliver(Sampler *sampler, int64_t end_ns)
{
	ProfileCounters *counters = &sampler->batch->counters;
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
	wait_span_report(thread);
	batcher_begin_gap(thread);
}

bool sampler_begin_gap(Sampler *sampler)
{
	if (sampler->gap_from_ns || sampler->set->leaving)
		return false;
	gc_counters_begin_gap(sampler);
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
		tracee->stopped_since_ns = now_ns - MAX(sampler->gap_from_ns - tracee->stopped_since_ns, 0);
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
		thread->wait->seen.time_ns += gap_ns;
		off_cpu_skip_gap(thread, gap_ns);
	}
	sampler->batcher.counted_until_ns += gap_ns;
	schedule_postpone(&sampler->schedule, gap_ns);
	sampler->checkpoint_due_ns += gap_ns;
	gc_counters_end_gap(sampler);
	on_cpu_cancel_tick(sampler);
	return true;
}

int64_t sampler_service(Sampler *sampler)
{
	int64_t held_ns = exit_hold_resume_others(sampler), polls_ns = tick_complete(sampler);
	int64_t wake_ns = MIN(held_ns, polls_ns);

	for (const SampleSource **source = sampler->sources; *source; source++) {
		int64_t due_ns = (*source)->service ? (*source)->service(sampler) : NEVER;
		wake_ns = MIN(wake_ns, due_ns);
	}
	int64_t now = clock_now();

	if (now >= sampler->deadline_ns)
		return now;
	if (now >= sampler->checkpoint_due_ns) {
		int64_t period = sampler->options->checkpoint_ns, origin_ns = sampler->schedule.origin_ns;
		sampler->checkpoint_due_ns = origin_ns + ((now - origin_ns) / period + 1) * period;
		if (sampler->options->rotates) /* the file may end here */
			off_cpu_catch_up(sampler);
		visit_threads(sampler, wait_span_report);
		cpu_times_collect(sampler);
		sampler->batch->is_checkpoint = true;
	}
	/* Not while a thread waits for its stop to be handled, which comes soon. */
	if (batcher_is_due(sampler, now) &&
	    (sampler->batch->is_checkpoint || !tick_awaits_stops(sampler) ||
	     batcher_is_due(sampler, now - sampler->schedule.interval_ns))) {
		batcher_read_sampled_maps(sampler);
		deliver(sampler, now);
	}
	return MIN(wake_ns, sampler->checkpoint_due_ns);
}

void sampler_sleep(Sampler *sampler, int64_t until_ns)
{
	const Schedule *schedule = &sampler->schedule;
	bool ticks = sampler->started && schedule->next_ns < sampler->deadline_ns;
	struct pollfd fds[] = { { sampler->set->signal_fd, POLLIN, 0 },
		                    { sampler->wake_fd, POLLIN, 0 },
		                    { -1, POLLIN, 0 } };
	struct timespec timeout = clock_timespec(CLAMP(until_ns - clock_now(), 0, SECOND));

	if (ticks)
		fds[2].fd =
		    tick_timer_set(sampler->tick_timer, schedule->next_ns, sampler->search_ticks > 0);
	ppoll(fds, G_N_ELEMENTS(fds), ticks && schedule->next_ns <= until_ns ? NULL : &timeout, NULL);
	perf_session_note_preemption(sampler, sched_getcpu(), clock_now());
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
	SOURCES_CALL(sampler, stop, sampler);
	g_clear_pointer(&sampler->tick_timer, tick_timer_free);
}

void sampler_finish(Sampler *sampler)
{
	SOURCES_CALL(sampler, finish, sampler);
	stops_drain(sampler->set);
	batcher_read_sampled_maps(sampler);
	tracee_set_release(sampler->set);
	if (sampler->started)
		schedule_finish(&sampler->schedule, sampler->end_ns);
	sampler->batch->is_checkpoint = true;
	deliver(sampler, sampler->end_ns);
}
