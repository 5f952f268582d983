#include "sample/sources/off_cpu.h"

#include <sched.h>

#include "ptrace/calls.h"
#include "ptrace/stops.h"
#include "ptrace/wait.h"
#include "sample/capture/batcher.h"
#include "sample/capture/observe.h"
#include "sample/capture/rest.h"
#include "sample/sources/cpu_times.h"
#include "sample/sources/on_cpu.h"
#include "sample/sources/runner.h"

/* The share of the time that polls may take, and the same while that comes out of the target's. */
#define SHARE 0.12
#define CROWDED_SHARE 0.01
#define ROUND_LEAST (60 * MICROSECOND)
#define QUEUED_STOP_COST (80 * MICROSECOND)
#define SAVINGS_MOST MILLISECOND
#define DORMANT_POLL_COST (25 * MICROSECOND) /* of an interval, for each dormant thread polled */
/* The first poll of a thread is slow, and thousands of those must not hold up the ticks. They get
 * a share of each interval, and at the first tick enough for any ordinary program. */
#define UNSEEN_SHARE 0.3
#define FIRST_ROUND (50 * MILLISECOND)
#define SERVICE_PERIOD (30 * MICROSECOND)
#define DORMANT_AFTER (5 * SECOND)
#define CALM_AFTER (100 * MILLISECOND)
#define STARVED_AFTER (12 * MILLISECOND) /* the kernel's tick updates a running thread's counts */

enum {
	DORMANT_POLLS_LEAST = 16,
	FEW_THREADS = 16, /* beyond this many active ones, one that has never woken is dormant */
	DROWSY_AFTER_INTERVALS = 50,
	CPU_KNOWN_FOR_INTERVALS = 4,
	AT_WORK_SHARE = 50, /* a thread is at work if it uses one part in this many of a CPU */
	/* A queued thread is stopped for its stack once it has waited this long since the last time. */
	QUEUED_STACK_INTERVALS = 2,
};

struct OffCpu {
	int64_t active_allowance_ns, dozing_allowance_ns; /* for polls */
	int64_t stirred_ns;
	int64_t serviced_ns;
	int64_t first_round_end_ns; /* until then, polls need no allowance; 0 before the first tick */
};

typedef struct Polled {
	int64_t until_ns;                 /* the end of the tick that last had its turn */
	SchedStats stats;                 /* at its last poll, */
	int64_t changed_ns;               /* and when they were last found changed */
	int64_t worked_ns, worked_cpu_ns; /* the start of the time over which its work is judged */
	bool is_at_work;
	bool has_had_turn;
	bool has_woken;    /* since it was first seen asleep */
	int64_t queued_ns; /* its count when its stack was last taken in the queue */
	bool has_slept;    /* since then, or just before */
	int64_t asleep_ns; /* when it was last seen asleep */
} Polled;

OffCpu *off_cpu_new(void)
{
	return g_new0(OffCpu, 1);
}

void off_cpu_begin_thread(SampledThread *thread, int64_t from_ns)
{
	if (!thread->polled)
		thread->polled = g_new(Polled, 1);
	*thread->polled = (Polled){ .until_ns = from_ns,
		                        .changed_ns = from_ns,
		                        .queued_ns = thread->stats.queued_ns };
}

void off_cpu_end_thread(SampledThread *thread)
{
	g_free(thread->polled);
}

void off_cpu_skip(SampledThread *thread, int64_t gap_ns)
{
	thread->polled->until_ns += gap_ns;
}

bool off_cpu_is_calm(const Sampler *sampler)
{
	return clock_now() - sampler->off_cpu->stirred_ns > CALM_AFTER;
}

void off_cpu_activate(SampledThread *thread)
{
	Sampler *sampler = thread->sampler;

	thread->polled->changed_ns = clock_now();
	if (thread->queue == &sampler->dormant || thread->queue == &sampler->dozing)
		thread_move(thread, &sampler->active);
}

static bool polls_all(const Sampler *sampler)
{
	return sampler->options->stop_all || sampler->options->once;
}

/* Without sleeps, a thread waits for a CPU wherever it runs, and its running samples show that. */
static bool wants_queued_stack(const SampledThread *thread)
{
	const Sampler *sampler = thread->sampler;
	const Schedule *schedule = &sampler->schedule;
	const Polled *polled = thread->polled;

	if (sampler->options->stop_all || clock_now() - polled->changed_ns > STARVED_AFTER)
		return true;
	return (polled->has_slept || thread->rest->situation.call) &&
	       sampler->off_cpu->active_allowance_ns > 0 &&
	       thread->stats.queued_ns - polled->queued_ns >=
	           QUEUED_STACK_INTERVALS * schedule->interval_ns;
}

/* For a thread that has run: the search must know on which CPU. */
static void locate(SampledThread *thread)
{
	const Sampler *sampler = thread->sampler;
	if (!sampler->processors)
		return;

	if (!thread->has_timer && !search_covers_all_cpus(sampler))
		thread_refresh(thread, CPU_KNOWN_FOR_INTERVALS * sampler->schedule.interval_ns);
	if (thread->sought_place)
		search_note_dozer(thread);
}

/* Whether it may have woken just now, and be waiting for the CPU that we are on. On a crowded
 * machine it would have had to wait without us. */
static bool waits_behind_us(SampledThread *thread)
{
	const Sampler *sampler = thread->sampler;

	if (polls_all(sampler) || sampler->is_crowded ||
	    clock_now() - thread->polled->asleep_ns > CALM_AFTER)
		return false;
	thread_refresh(thread, 0);
	return thread->stat.cpu == sched_getcpu();
}

static void poll_runnable(SampledThread *thread, int64_t span_ns)
{
	Sampler *sampler = thread->sampler;
	int64_t interval_ns = sampler->schedule.interval_ns;
	SchedStats reported = batcher_reported_stats(thread);

	runner_note_work(thread);
	if (observe_is_pending(thread))
		return;
	if (rest_continues(thread) && !sampler->options->stop_all) { /* woken, and yet to run */
		rest_end(thread);
		batcher_add_usage(thread);
		rest_begin(thread, REST_QUEUED);
		return;
	}
	rest_end(thread);
	locate(thread);
	bool is_behind_us = waits_behind_us(thread);

	if (is_behind_us || wants_queued_stack(thread)) {
		off_cpu_charge(sampler, polls_all(sampler) ? 0 : QUEUED_STOP_COST);
		thread->polled->queued_ns = thread->stats.queued_ns;
		thread->polled->has_slept = false;
		observe_queued(thread, is_behind_us ? span_ns : 0);
	} else if (thread->stats.queued_ns - reported.queued_ns >= interval_ns ||
	           (thread->has_timer && thread->stats.cpu_ns - reported.cpu_ns >= interval_ns)) {
		batcher_add_usage(thread);
	}
}

/* False if it woke while it was being sampled. */
static bool poll_state(SampledThread *thread, int64_t span_ns)
{
	Tracee *tracee = thread->tracee;
	SleepPoint point;
	ThreadPoll sighting = call_poll_thread(tracee, &point);

	if (sighting == SEEN_GONE) {
		rest_end(thread);
		thread_move(thread, NULL);
	} else if (sighting == SEEN_UNREADABLE) {
		batcher_warn(thread->sampler,
		             "Some threads were not sampled, because the kernel hides their state: the "
		             "program made itself non-dumpable, or /proc is restricted.");
	} else if (sighting == SEEN_RUNNABLE) {
		poll_runnable(thread, span_ns);
	} else if (rest_continues(thread) || !wait_is_pending(tracee->tid)) {
		/* A thread that has stopped and waits for us only looks asleep. */
		bool has_run = !rest_continues(thread);
		bool is_taken = observe_asleep(thread, &point, span_ns); /* first, before it wakes */

		if (has_run) {
			thread->sampler->off_cpu->stirred_ns = clock_now();
			locate(thread);
		}
		thread->polled->has_slept = true;
		thread->polled->asleep_ns = clock_now();
		runner_note_sleep(thread);
		return is_taken;
	}
	return true;
}

static void note_counts(SampledThread *thread, int64_t now_ns)
{
	Polled *polled = thread->polled;

	if (!sched_stats_differ(&polled->stats, &thread->stats))
		return;
	polled->has_woken |= thread->rest->kind == REST_ASLEEP && !thread->rest->returns_to_wait;
	polled->stats = thread->stats;
	polled->changed_ns = now_ns;
	polled->is_at_work =
	    AT_WORK_SHARE * (thread->stats.cpu_ns - polled->worked_cpu_ns) > now_ns - polled->worked_ns;
	if (polled->is_at_work)
		runner_note_work(thread);
	polled->worked_cpu_ns = thread->stats.cpu_ns;
	polled->worked_ns = now_ns;
	thread_follow_name(thread);
}

static void make_dormant(SampledThread *thread)
{
	thread_move(thread, &thread->sampler->dormant);
	thread_files_close(&thread->tracee->files, FILE_SCHEDSTAT + 1);
}

/* For now: it may yet take a name that is wanted. */
static void leave_out(SampledThread *thread)
{
	rest_end(thread);
	thread->tracee->sleep.known = false;
	batcher_begin_thread(thread, clock_now(), false);
}

/* One that has long been asleep is only checked for having run, until it has. */
static bool sleeps_on(SampledThread *thread, int64_t now_ns)
{
	const Sampler *sampler = thread->sampler;
	Rest *rest = thread->rest;
	if (rest->kind != REST_ASLEEP || sampler->options->stop_all ||
	    (thread->queue != &sampler->dormant &&
	     now_ns - thread->tracee->sleep.since_ns <
	         DROWSY_AFTER_INTERVALS * sampler->schedule.interval_ns))
		return false;

	if (rest_continues(thread))
		rest->seen = sampler->schedule.now;
	else if (thread->stats.arrivals > rest->wait_arrivals)
		rest_end_by_counts(thread, sampler->schedule.previous);
	return rest_continues(thread) && !observe_wants_registers(thread);
}

/* What a thread did while no tick looked for it could not be sampled, so later samples must not
 * carry it. */
static void report_unwatched(SampledThread *thread, int64_t span_ns)
{
	const Schedule *schedule = &thread->sampler->schedule;
	Capture capture = { .observation.was_unwatched = true };

	if (!thread->has_timer && thread->rest->kind == REST_NONE &&
	    span_ns > schedule->now.time_ns - schedule->previous.time_ns)
		batcher_add_observation(thread, capture, schedule->previous, &thread->stats);
}

/* One that this tick found running may be asleep by now. To skip it would miss short waits. */
static bool is_due(SampledThread *thread)
{
	const Tracee *tracee = thread->tracee;

	return !tracee->process->pinned && !tracee->process->is_32_bit && !tracee_is_parked(tracee) &&
	       !(runner_is_covered(thread) &&
	         (runner_is_computing(thread) || polls_all(thread->sampler))) &&
	       (!thread->sampler->options->once || !batcher_has_sampled(thread) ||
	        observe_wants_registers(thread));
}

static void poll_wanted(SampledThread *thread, int64_t span_ns, int64_t now_ns, bool was_unseen)
{
	Sampler *sampler = thread->sampler;

	if (thread->rest->kind == REST_QUEUED && rest_continues(thread) &&
	    !sampler->options->stop_all) {
		thread->rest->seen = sampler->schedule.now;
		return;
	}
	if (sleeps_on(thread, now_ns))
		return;
	if (thread->queue == &sampler->dormant || was_unseen) {
		report_unwatched(thread, span_ns);
		thread_move(thread, &sampler->active);
	}
	if (!thread->process->maps)
		batcher_refresh_maps(thread);
	if (!poll_state(thread, span_ns))
		poll_state(thread, span_ns);
}

void off_cpu_start(Sampler *sampler)
{
	while (sampler->unseen.head && sampler->active.length < FEW_THREADS) {
		SampledThread *thread = sampler->unseen.head->data;

		thread_move(thread, &sampler->active);
		thread_refresh(thread, 0);
	}
}

/* For a thread that has just been polled. */
static void choose_queue(SampledThread *thread, int64_t now_ns)
{
	Sampler *sampler = thread->sampler;
	const Polled *polled = thread->polled;
	int64_t idle_ns = now_ns - polled->changed_ns;
	bool sleeps = thread->rest->kind == REST_ASLEEP && !thread->rest->returns_to_wait &&
	              !sampler->options->stop_all;
	bool is_one_of_many = sampler->active.length + sampler->dozing.length > FEW_THREADS;
	bool is_light = sleeps && (!polled->is_at_work || idle_ns > CALM_AFTER);
	if (!thread->queue || thread->queue == &sampler->dormant)
		return;

	if (!thread->wanted ||
	    (sleeps && (idle_ns > DORMANT_AFTER || (!polled->has_woken && is_one_of_many))))
		make_dormant(thread);
	else if (is_light && roster_is_full(sampler))
		thread_move(thread, &sampler->dozing);
	else if (!is_light || sampler->active.length + sampler->dozing.length < FEW_THREADS)
		thread_move(thread, &sampler->active);
}

/* Gives it its turn, and moves it to the end of the queue that it now belongs in. */
static void poll_thread(SampledThread *thread)
{
	Sampler *sampler = thread->sampler;
	Polled *polled = thread->polled;
	int64_t now = clock_now(), span_ns = sampler->schedule.now.time_ns - polled->until_ns;
	bool was_unseen = thread->queue == &sampler->unseen;

	polled->until_ns = sampler->schedule.now.time_ns;
	polled->has_had_turn = true;
	thread_move(thread, was_unseen ? &sampler->active : thread->queue);
	if (!is_due(thread))
		return;
	if (!thread_read_stats(thread)) {
		SleepPoint point;
		if (procfs_poll_thread(&thread->tracee->files, &point) != SEEN_GONE)
			batcher_warn(sampler, "Some threads were not sampled, because /proc does not show "
			                      "their scheduling statistics.");
		return;
	}
	bool was_wanted = thread->wanted;

	note_counts(thread, now);
	if (thread->wanted && !was_wanted)
		cpu_times_skip(thread);
	if (thread->wanted)
		poll_wanted(thread, span_ns, now, was_unseen);
	else
		leave_out(thread);
	choose_queue(thread, now);
}

/* Visits up to `most` threads of a queue, until `end_ns`. Each must leave the queue's head. */
static void visit_queue(Sampler *sampler, GQueue *queue, guint most, int64_t end_ns,
                        void (*visit)(SampledThread *thread))
{
	OffCpu *off_cpu = sampler->off_cpu;

	for (guint left = MIN(most, queue->length); left > 0 && queue->head; left--) {
		int64_t now = clock_now();
		if (now >= end_ns)
			return;
		/* In a long round, do not keep the threads that have stopped waiting. */
		if (now - off_cpu->serviced_ns > SERVICE_PERIOD && !sampler->holding) {
			stops_service(sampler->set);
			off_cpu->serviced_ns = clock_now();
		}
		if (queue->head)
			visit(queue->head->data);
	}
}

static void poll_queue(Sampler *sampler, GQueue *queue, int64_t end_ns)
{
	visit_queue(sampler, queue, G_MAXUINT, end_ns, poll_thread);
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

void off_cpu_find_runnable(Sampler *sampler)
{
	visit_queue(sampler, &sampler->unseen, G_MAXUINT, NEVER, activate_if_runnable);
}

/* When a round of polls is to end, if its allowance lasts until `allowed_ns`. */
static int64_t round_end_ns(const Sampler *sampler, int64_t allowed_ns)
{
	return polls_all(sampler) ? NEVER : MAX(allowed_ns, sampler->off_cpu->first_round_end_ns);
}

static void poll_within(Sampler *sampler, GQueue *queue, int64_t *allowance_ns)
{
	int64_t began = clock_now(), before_ns = *allowance_ns;
	int64_t end_ns = MIN(began + before_ns, MAX(sampler->schedule.next_ns, began + ROUND_LEAST));

	poll_queue(sampler, queue, round_end_ns(sampler, end_ns));
	/* Being preempted in a poll must not stop them for long. */
	*allowance_ns -= MIN(clock_now() - began, MAX(before_ns, 0) + ROUND_LEAST);
}

void off_cpu_poll_awake(Sampler *sampler)
{
	OffCpu *off_cpu = sampler->off_cpu;

	off_cpu->serviced_ns = clock_now();
	poll_within(sampler, &sampler->active, &off_cpu->active_allowance_ns);
	poll_within(sampler, &sampler->dozing, &off_cpu->dozing_allowance_ns);
}

bool off_cpu_earn(Sampler *sampler)
{
	OffCpu *off_cpu = sampler->off_cpu;
	double share = sampler->is_crowded ? CROWDED_SHARE : SHARE;
	int64_t earned_ns = (int64_t)(share * (double)sampler->schedule.weight_ns);

	off_cpu->active_allowance_ns = MIN(off_cpu->active_allowance_ns, SAVINGS_MOST) + earned_ns;
	off_cpu->dozing_allowance_ns = MIN(off_cpu->dozing_allowance_ns, SAVINGS_MOST) + earned_ns;
	if (off_cpu->first_round_end_ns != 0)
		return polls_all(sampler) || off_cpu->active_allowance_ns >= ROUND_LEAST;
	off_cpu->first_round_end_ns = MIN(clock_now() + FIRST_ROUND, sampler->deadline_ns);
	return true;
}

void off_cpu_charge(Sampler *sampler, int64_t cost_ns)
{
	sampler->off_cpu->active_allowance_ns -= cost_ns;
}

void off_cpu_poll_dormant(Sampler *sampler)
{
	int64_t period_ns = sampler->schedule.interval_ns * sampler->schedule.next_ticks;
	int64_t unseen_ns = MAX((int64_t)(UNSEEN_SHARE * (double)period_ns), ROUND_LEAST);

	sampler->off_cpu->serviced_ns = clock_now();
	visit_queue(sampler, &sampler->dormant,
	            (guint)CLAMP(period_ns / DORMANT_POLL_COST, DORMANT_POLLS_LEAST, G_MAXINT), NEVER,
	            poll_thread);
	poll_queue(sampler, &sampler->unseen, round_end_ns(sampler, clock_now() + unseen_ns));
}

void off_cpu_catch_up(Sampler *sampler)
{
	poll_queue(sampler, &sampler->dormant, NEVER);
	poll_queue(sampler, &sampler->unseen, NEVER);
}

static void poll_if_first(SampledThread *thread)
{
	if (thread->polled->has_had_turn || batcher_has_sampled(thread))
		thread_move(thread, thread->queue);
	else
		poll_thread(thread);
}

void off_cpu_finish(Sampler *sampler)
{
	if (sampler->schedule.now.ticks == 0)
		return;
	visit_queue(sampler, &sampler->active, G_MAXUINT, NEVER, poll_if_first);
	poll_queue(sampler, &sampler->unseen, NEVER);
}
