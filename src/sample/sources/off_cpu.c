#include "sample/sources/off_cpu.h"

#include <sched.h>

#include "ptrace/calls.h"
#include "ptrace/timeouts.h"
#include "ptrace/wait.h"
#include "sample/capture/activity.h"
#include "sample/capture/batcher.h"
#include "sample/capture/cpu_times.h"
#include "sample/capture/given_name.h"
#include "sample/capture/observe.h"
#include "sample/capture/wait_span.h"
#include "sample/sources/on_cpu.h"
#include "sample/sources/table.h"

/* The share of the time that polls may take, and the same on a saturated machine. */
#define SHARE 0.12
#define SATURATED_SHARE 0.01
#define ROUND_LEAST (60 * MICROSECOND)
#define QUEUED_STOP_COST (80 * MICROSECOND)
#define WAKE_UP_COST (15 * MICROSECOND)
#define SAVINGS_MOST MILLISECOND
#define DORMANT_POLL_COST (25 * MICROSECOND) /* of an interval, for each dormant thread polled */
/* The first poll of a thread is slow, and thousands of those must not hold up the ticks. They get
 * a share of each interval, and at the first tick enough for any ordinary program. */
#define UNPOLLED_SHARE 0.3
#define FIRST_ROUND (50 * MILLISECOND)
#define DORMANT_AFTER (5 * SECOND)
#define QUIET_AFTER (100 * MILLISECOND)
#define STARVED_AFTER (12 * MILLISECOND) /* the kernel's tick updates a running thread's counts */

enum {
	DORMANT_POLLS_LEAST = 16,
	LONG_SLEEP_INTERVALS = 50,
	AT_WORK_SHARE = 50, /* a thread is at work if it uses one part in this many of a CPU */
	/* A queued thread is stopped for its stack once it has waited this long since the last time. */
	QUEUED_STACK_INTERVALS = 2,
};

typedef struct {
	int64_t active_allowance_ns, light_allowance_ns; /* the time that polls may take */
	bool polls_awake;           /* the tick's polls include the active and light threads */
	int64_t wake_seen_ns;       /* when a thread was last seen to have woken and slept again */
	int64_t first_round_end_ns; /* until then, polls need no allowance; 0 before the first tick */
} OffCpu;

typedef struct {
	int64_t until_ns;                 /* the end of the last tick that polled the thread */
	SchedStats stats;                 /* at its last poll */
	int64_t worked_ns, worked_cpu_ns; /* the start of the time over which its work is judged */
	bool is_at_work;
	bool was_polled;
	bool has_woken;    /* since it was first seen asleep */
	int64_t queued_ns; /* its count when its stack was last taken in the queue */
	bool has_slept;    /* since then, or just before */
	int64_t asleep_ns; /* when it was last seen asleep */
} PollHistory;

#define STATE(sampler) ((OffCpu *)(sampler)->source_states[SOURCE_OFF_CPU])
#define THREAD_STATE(thread) ((PollHistory *)(thread)->source_states[SOURCE_OFF_CPU])

static void off_cpu_begin_thread(SampledThread *thread)
{
	*THREAD_STATE(thread) =
	    (PollHistory){ .until_ns = thread->last_active_ns, .queued_ns = thread->stats.queued_ns };
}

void off_cpu_skip_gap(SampledThread *thread, int64_t gap_ns)
{
	THREAD_STATE(thread)->until_ns += gap_ns;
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
	const PollHistory *history = THREAD_STATE(thread);

	if (sampler->options->stop_all || clock_now() - thread->last_active_ns > STARVED_AFTER)
		return true;
	return (history->has_slept || thread->wait->context.call) &&
	       STATE(sampler)->active_allowance_ns > 0 &&
	       thread->stats.queued_ns - history->queued_ns >=
	           QUEUED_STACK_INTERVALS * schedule->interval_ns;
}

/* Whether the thread may have woken just now, and be waiting for the CPU that we are on. On a
 * saturated machine it would have had to wait without us. */
static bool waits_behind_us(SampledThread *thread)
{
	const Sampler *sampler = thread->sampler;

	if (polls_all(sampler) || sampler->is_saturated ||
	    clock_now() - THREAD_STATE(thread)->asleep_ns > QUIET_AFTER)
		return false;
	thread_refresh(thread, 0);
	return thread->stat.cpu == sched_getcpu();
}

static void poll_runnable(SampledThread *thread, int64_t span_ns)
{
	Sampler *sampler = thread->sampler;
	int64_t interval_ns = sampler->schedule.interval_ns;
	SchedStats reported = thread->reported.stats;

	activity_note_work(thread);
	if (observe_is_pending(thread))
		return;
	if (wait_span_continues(thread) && !sampler->options->stop_all) { /* woken, and yet to run */
		wait_span_end(thread);
		batcher_add_usage(thread);
		wait_span_begin(thread, WAIT_QUEUED);
		return;
	}
	wait_span_end(thread);
	on_cpu_locate(thread);
	bool is_behind_us = waits_behind_us(thread);

	if (is_behind_us || wants_queued_stack(thread)) {
		STATE(sampler)->active_allowance_ns -= polls_all(sampler) ? 0 : QUEUED_STOP_COST;
		THREAD_STATE(thread)->queued_ns = thread->stats.queued_ns;
		THREAD_STATE(thread)->has_slept = false;
		observe_queued(thread, is_behind_us ? span_ns : 0);
	} else if (thread->stats.queued_ns - reported.queued_ns >= interval_ns ||
	           (thread->has_timer && thread->stats.cpu_ns - reported.cpu_ns >= interval_ns)) {
		batcher_add_usage(thread);
	}
}

/* False if the thread woke while it was being sampled. */
static bool poll_state(SampledThread *thread, int64_t span_ns)
{
	Tracee *tracee = thread->tracee;
	SleepPoint point;
	ThreadPoll state = call_poll_thread(tracee, &point);

	if (state == POLLED_GONE) {
		wait_span_end(thread);
		thread_move(thread, NULL);
	} else if (state == POLLED_UNREADABLE) {
		batcher_warn(thread->sampler,
		             "Some threads were not sampled, because the kernel hides their state: the "
		             "program made itself non-dumpable, or /proc is restricted.");
	} else if (state == POLLED_RUNNABLE) {
		poll_runnable(thread, span_ns);
	} else if (wait_span_continues(thread) || !wait_is_pending(tracee->tid)) {
		/* A thread that has stopped and waits for us only looks asleep. */
		bool has_run = !wait_span_continues(thread);
		bool is_taken = observe_asleep(thread, &point, span_ns); /* first, before it wakes */

		if (has_run) {
			STATE(thread->sampler)->wake_seen_ns = clock_now();
			on_cpu_locate(thread);
		}
		THREAD_STATE(thread)->has_slept = true;
		THREAD_STATE(thread)->asleep_ns = clock_now();
		activity_note_sleep(thread);
		return is_taken;
	}
	return true;
}

static void note_counts(SampledThread *thread, int64_t now_ns)
{
	PollHistory *history = THREAD_STATE(thread);

	if (!sched_stats_differ(&history->stats, &thread->stats))
		return;
	history->has_woken |= thread->wait->kind == WAIT_ASLEEP && !thread->wait->returns_to_wait;
	history->stats = thread->stats;
	thread->last_active_ns = now_ns;
	history->is_at_work = AT_WORK_SHARE * (thread->stats.cpu_ns - history->worked_cpu_ns) >
	                      now_ns - history->worked_ns;
	if (history->is_at_work)
		activity_note_work(thread);
	history->worked_cpu_ns = thread->stats.cpu_ns;
	history->worked_ns = now_ns;
	thread_follow_name(thread);
}

static void make_dormant(SampledThread *thread)
{
	thread_move(thread, &thread->sampler->dormant);
	thread_files_close(&thread->tracee->files, FILE_SCHEDSTAT + 1);
}

/* Only for now: the thread may yet take a name that is wanted. */
static void skip_unwanted(SampledThread *thread)
{
	wait_span_end(thread);
	thread->tracee->sleep.known = false;
	batcher_begin_thread(thread, clock_now(), false);
}

/* A thread that has long been asleep is only checked for having run, until it has. */
static bool is_still_asleep(SampledThread *thread, int64_t now_ns)
{
	const Sampler *sampler = thread->sampler;
	WaitSpan *wait = thread->wait;
	if (wait->kind != WAIT_ASLEEP || sampler->options->stop_all ||
	    (thread->queue != &sampler->dormant &&
	     now_ns - thread->tracee->sleep.since_ns <
	         LONG_SLEEP_INTERVALS * sampler->schedule.interval_ns))
		return false;

	if (wait_span_continues(thread))
		wait->seen = sampler->schedule.now;
	else if (thread->stats.timeslices > wait->wait_timeslices)
		wait_span_end_by_counts(thread, sampler->schedule.previous);
	return wait_span_continues(thread) && !observe_wants_registers(thread);
}

/* What a thread did while no tick searched for it could not be sampled, so later samples must not
 * carry it. */
static void report_unwatched(SampledThread *thread, int64_t span_ns)
{
	const Schedule *schedule = &thread->sampler->schedule;
	Capture capture = { .observation.was_unwatched = true };

	if (!thread->has_timer && thread->wait->kind == WAIT_NONE &&
	    span_ns > schedule->now.time_ns - schedule->previous.time_ns)
		batcher_add_observation(thread, capture, schedule->previous, &thread->stats);
}

/* A thread that this tick found running may sleep by now. To skip it would miss short waits. */
static bool is_due(SampledThread *thread)
{
	const Tracee *tracee = thread->tracee;

	return !tracee->process->is_world_stopped && !tracee->process->is_32_bit &&
	       !tracee_is_kept_or_detached(tracee) &&
	       !(activity_is_handled(thread) &&
	         (activity_is_compute_bound(thread) || polls_all(thread->sampler))) &&
	       (!thread->sampler->options->once || !thread->reported.sampled ||
	        observe_wants_registers(thread));
}

static void poll_wanted(SampledThread *thread, int64_t span_ns, int64_t now_ns, bool was_unpolled)
{
	Sampler *sampler = thread->sampler;

	if (thread->wait->kind == WAIT_QUEUED && wait_span_continues(thread) &&
	    !sampler->options->stop_all) {
		thread->wait->seen = sampler->schedule.now;
		return;
	}
	if (is_still_asleep(thread, now_ns))
		return;
	if (thread->queue == &sampler->dormant || was_unpolled) {
		report_unwatched(thread, span_ns);
		thread_move(thread, &sampler->active);
	}
	if (!thread->process->maps)
		batcher_refresh_maps(thread);
	if (!poll_state(thread, span_ns))
		poll_state(thread, span_ns);
}

/* For a thread that has just been polled. */
static void choose_queue(SampledThread *thread, int64_t now_ns)
{
	Sampler *sampler = thread->sampler;
	const PollHistory *history = THREAD_STATE(thread);
	int64_t idle_ns = now_ns - thread->last_active_ns;
	bool sleeps = thread->wait->kind == WAIT_ASLEEP && !thread->wait->returns_to_wait &&
	              !sampler->options->stop_all;
	bool is_one_of_many = sampler->active.length + sampler->light.length > FEW_THREADS;
	bool is_light = sleeps && (!history->is_at_work || idle_ns > QUIET_AFTER);
	if (!thread->queue || thread->queue == &sampler->dormant)
		return;

	if (!thread->wanted ||
	    (sleeps && (idle_ns > DORMANT_AFTER || (!history->has_woken && is_one_of_many))))
		make_dormant(thread);
	else if (is_light && sampler_has_many_active(sampler))
		thread_move(thread, &sampler->light);
	else if (!is_light || sampler->active.length + sampler->light.length < FEW_THREADS)
		thread_move(thread, &sampler->active);
}

/* Polls the thread if that is due, and moves it to the end of the queue that it now belongs in. */
static void poll_thread(SampledThread *thread)
{
	Sampler *sampler = thread->sampler;
	PollHistory *history = THREAD_STATE(thread);
	int64_t now = clock_now(), span_ns = sampler->schedule.now.time_ns - history->until_ns;
	bool was_unpolled = thread->queue == &sampler->unpolled;

	history->until_ns = sampler->schedule.now.time_ns;
	history->was_polled = true;
	thread_move(thread, was_unpolled ? &sampler->active : thread->queue);
	if (!is_due(thread))
		return;
	if (!thread_read_stats(thread)) {
		SleepPoint point;
		if (procfs_poll_thread(&thread->tracee->files, &point) != POLLED_GONE)
			batcher_warn(sampler, "Some threads were not sampled, because /proc does not show "
			                      "their scheduling statistics.");
		return;
	}
	bool was_wanted = thread->wanted;

	note_counts(thread, now);
	given_name_follow(thread);
	if (thread->wanted && !was_wanted)
		cpu_times_skip(thread);
	if (thread->wanted)
		poll_wanted(thread, span_ns, now, was_unpolled);
	else
		skip_unwanted(thread);
	if (thread->wait->kind == WAIT_ASLEEP && wait_span_continues(thread))
		timeout_note_lasting_wait(thread->tracee);
	choose_queue(thread, now);
}

static void poll_queue(Sampler *sampler, GQueue *queue, int64_t end_ns)
{
	sampler_visit_queue(sampler, queue, G_MAXUINT, end_ns, poll_thread);
}

/* When a round of polls is to end, if its allowance lasts until `allowed_ns`. */
static int64_t round_end_ns(const Sampler *sampler, int64_t allowed_ns)
{
	return polls_all(sampler) ? NEVER : MAX(allowed_ns, STATE(sampler)->first_round_end_ns);
}

static void poll_within(Sampler *sampler, GQueue *queue, int64_t *allowance_ns)
{
	int64_t began = clock_now(), before_ns = *allowance_ns;
	int64_t end_ns = MIN(began + before_ns, MAX(sampler->schedule.next_ns, began + ROUND_LEAST));

	poll_queue(sampler, queue, round_end_ns(sampler, end_ns));
	/* Being preempted in one poll must not stop polling for long. */
	*allowance_ns -= MIN(clock_now() - began, MAX(before_ns, 0) + ROUND_LEAST);
}

/* Adds to the time that polls may take. Returns whether that is enough for a round. */
static bool earn_allowance(Sampler *sampler)
{
	OffCpu *off_cpu = STATE(sampler);
	double share = sampler->is_saturated ? SATURATED_SHARE : SHARE;
	int64_t earned_ns = (int64_t)(share * (double)sampler->schedule.weight_ns);

	off_cpu->active_allowance_ns = MIN(off_cpu->active_allowance_ns, SAVINGS_MOST) + earned_ns;
	off_cpu->light_allowance_ns = MIN(off_cpu->light_allowance_ns, SAVINGS_MOST) + earned_ns;
	if (off_cpu->first_round_end_ns != 0)
		return polls_all(sampler) || off_cpu->active_allowance_ns >= ROUND_LEAST;
	off_cpu->first_round_end_ns = MIN(clock_now() + FIRST_ROUND, sampler->deadline_ns);
	return true;
}

/* Short waits run out while a search occupies the CPUs, so polls just after one would miss them. */
bool off_cpu_plan_poll(Sampler *sampler, bool may_delay)
{
	OffCpu *off_cpu = STATE(sampler);

	off_cpu->polls_awake = earn_allowance(sampler);
	bool is_delayed = may_delay && sampler->search_ticks > 0 && off_cpu->polls_awake;

	off_cpu->active_allowance_ns -= is_delayed ? WAKE_UP_COST : 0;
	return is_delayed;
}

static void off_cpu_poll(Sampler *sampler)
{
	OffCpu *off_cpu = STATE(sampler);
	int64_t period_ns = sampler->schedule.interval_ns * sampler->schedule.next_ticks;
	int64_t unpolled_ns = MAX((int64_t)(UNPOLLED_SHARE * (double)period_ns), ROUND_LEAST);

	if (off_cpu->polls_awake) {
		sampler->serviced_ns = clock_now();
		poll_within(sampler, &sampler->active, &off_cpu->active_allowance_ns);
		poll_within(sampler, &sampler->light, &off_cpu->light_allowance_ns);
	}
	sampler->serviced_ns = clock_now();
	sampler_visit_queue(sampler, &sampler->dormant,
	                    (guint)CLAMP(period_ns / DORMANT_POLL_COST, DORMANT_POLLS_LEAST, G_MAXINT),
	                    NEVER, poll_thread);
	poll_queue(sampler, &sampler->unpolled, round_end_ns(sampler, clock_now() + unpolled_ns));
}

/* While threads wake and fall asleep, every interval needs its polls. */
static void off_cpu_pace(Sampler *sampler)
{
	if (clock_now() - STATE(sampler)->wake_seen_ns <= QUIET_AFTER)
		sampler->schedule.stride = 1;
}

void off_cpu_catch_up(Sampler *sampler)
{
	poll_queue(sampler, &sampler->dormant, NEVER);
	poll_queue(sampler, &sampler->unpolled, NEVER);
}

static void poll_if_first(SampledThread *thread)
{
	if (THREAD_STATE(thread)->was_polled || thread->reported.sampled)
		thread_move(thread, thread->queue);
	else
		poll_thread(thread);
}

/* Polls the threads that have never been polled. */
static void off_cpu_finish(Sampler *sampler)
{
	if (sampler->schedule.now.ticks == 0)
		return;
	sampler_visit_queue(sampler, &sampler->active, G_MAXUINT, NEVER, poll_if_first);
	poll_queue(sampler, &sampler->unpolled, NEVER);
}

const SampleSource off_cpu_source = {
	.state_bytes = { [PER_SAMPLER] = sizeof(OffCpu), [PER_THREAD] = sizeof(PollHistory) },
	.finish = off_cpu_finish,
	.pace = off_cpu_pace,
	.poll = off_cpu_poll,
	.begin_thread = off_cpu_begin_thread,
};
