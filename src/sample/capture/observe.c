#include "sample/capture/observe.h"

#include "arch/syscalls.h"
#include "ptrace/calls.h"
#include "ptrace/timeouts.h"
#include "ptrace/wait.h"
#include "sample/capture/batcher.h"
#include "sample/capture/given_name.h"
#include "sample/capture/mutexes.h"
#include "sample/capture/stack.h"
#include "sample/capture/wait_span.h"

#define RETURN_TO_WAIT_CPU (200 * MICROSECOND)
#define LONG_CALL_CPU (200 * MICROSECOND)
#define SLEEP_LEAST (3 * MICROSECOND)  /* the scheduler's counts disagree by less */
#define STOP_UPKEEP (15 * MICROSECOND) /* our CPU time for a stop, besides the copying */

enum { WAKING_TIMER_COSTS = 6 }; /* to wake a thread on another CPU */

typedef enum {
	PURPOSE_NONE,
	PURPOSE_PREEMPTED,
	PURPOSE_RUNNABLE,
	PURPOSE_QUEUED,
	PURPOSE_ASLEEP, /* for the thread's registers, or for --stop-all */
} Purpose;

/* A sample that waits for the thread's next stop. */
typedef struct PendingSample {
	Purpose purpose;
	TickMark first;   /* the tick that asked for it, */
	SchedStats stats; /* and the counts just before the interrupt */
	int64_t asked_ns;
	bool stayed_awake; /* since the thread's last stop */
	int64_t since_ns;  /* from when we kept the thread from running; 0 if it was not */
	Coverage coverage; /* of the first tick, unless that is in `on_cpu_ticks` */
	RunHint hint;
	SwitchTime left;          /* when a queued thread had last been on a CPU */
	int64_t poll_ns;          /* the time that the poll was meant for */
	Observation on_cpu_ticks; /* those that found the thread on a CPU; several in a long call */
	bool was_alive;           /* the thread was not exiting after the last of those */
	bool was_asleep;          /* at `poll_ns` */
	Capture capture;          /* between the two halves of the stop */
	/* For how long the thread was stopped to copy its stack, and the same for its last sample. */
	int64_t copying_ns, last_copying_ns;
} PendingSample;

Coverage coverage_of_ticks(const Sampler *sampler, int ticks)
{
	const Schedule *schedule = &sampler->schedule;

	return (Coverage){ ticks * (schedule->now.time_ns - schedule->previous.time_ns),
		               ticks * schedule->weight_ns, 0 };
}

void observe_begin_thread(SampledThread *thread)
{
	thread->pending = g_new0(PendingSample, 1);
	thread->wait = g_new0(WaitSpan, 1);
}

bool observe_is_pending(const SampledThread *thread)
{
	return thread->pending->purpose != PURPOSE_NONE;
}

bool observe_is_awaited(const SampledThread *thread)
{
	return observe_is_pending(thread) &&
	       thread->pending->first.ticks == thread->sampler->schedule.now.ticks;
}

bool observe_is_in_long_call(const SampledThread *thread)
{
	return observe_is_pending(thread) &&
	       thread->stats.cpu_ns - thread->pending->stats.cpu_ns > LONG_CALL_CPU;
}

int64_t observe_asked_ns(const SampledThread *thread)
{
	return thread->pending->asked_ns;
}

static void clear_pending(PendingSample *pending)
{
	*pending = (PendingSample){ .last_copying_ns = pending->copying_ns };
}

static void request_stop(SampledThread *thread, PendingSample details, bool interrupts)
{
	const WaitSpan *wait = thread->wait;

	details.asked_ns = clock_now();
	if (interrupts)
		tracee_interrupt(thread->tracee);
	details.first = thread->sampler->schedule.now;
	details.stats = thread->stats;
	details.stayed_awake = !thread->tracee->sleep.known && wait->stats.timeslices > 0 &&
	                       thread->stats.timeslices == wait->stats.timeslices + 1;
	details.last_copying_ns = thread->pending->last_copying_ns;
	*thread->pending = details;
	if (details.purpose != PURPOSE_ASLEEP) {
		thread->tracee->sleep.known &= thread->sampler->options->stop_all;
		thread->tracee->sleep.may_be_over = true;
	}
	wait_span_end(thread);
}

/* The thread could not have been found running while it was stopped for its last sample. To allow
 * for this sample's own stop instead would make deep stacks lighter than their neighbours. */
static void add_running_tick(Observation *running, const SampledThread *thread, Coverage coverage,
                             int64_t end_ns)
{
	int64_t stopped_ns = running->count == 0 ? thread->pending->last_copying_ns : 0;

	running->kind = OBSERVED_RUNNING;
	running->count++;
	running->lost_share = coverage.lost_share;
	running->end_ns = end_ns;
	running->span_ns += coverage.span_ns;
	running->weight_ns += coverage.weight_ns - MIN(stopped_ns, coverage.weight_ns / 2);
}

static void add_to_batch(SampledThread *thread, Capture capture)
{
	const Sampler *sampler = thread->sampler;

	given_name_follow(thread);
	capture.context = wait_span_copy_context(thread);
	capture.observation.in_call = capture.context.call;
	batcher_add_observation(thread, capture, sampler->schedule.now, &thread->stats);
}

static CallChain *chain_in(const SampledThread *thread, Transition transition)
{
	return call_chain_new_in(module_set_transition(thread->sampler->options->modules, transition));
}

/* Under --kernel, a running sample that no timer took has one frame for all of the kernel's. */
static GArray *unknown_kernel_frames(const SampledThread *thread)
{
	if (!thread->sampler->options->kernel)
		return NULL;
	return g_array_set_size(g_array_new(FALSE, TRUE, sizeof(uint64_t)), 1);
}

static void set_context(SampledThread *thread, CallContext context)
{
	g_free(thread->wait->context.object);
	thread->wait->context = context;
}

/* Adds the ticks that found a thread running where it has no stack to be had. */
static void add_transition(SampledThread *thread, Transition transition)
{
	PendingSample *pending = thread->pending;

	wait_span_end(thread);
	set_context(thread, (CallContext){ 0 });
	add_to_batch(thread, (Capture){ .observation = pending->on_cpu_ticks,
	                                .chain = chain_in(thread, transition),
	                                .kernel_frames = unknown_kernel_frames(thread) });
	clear_pending(pending);
}

void observe_end_thread(SampledThread *thread, TraceeFate fate)
{
	if (fate == FATE_EXITED && thread->pending->on_cpu_ticks.count > 0 &&
	    !thread->pending->was_alive)
		add_transition(thread, TRANSITION_EXIT);
	g_free(thread->wait->context.object);
	g_free(thread->wait);
	g_free(thread->pending);
}

void observe_review(SampledThread *thread)
{
	PendingSample *pending = thread->pending;

	if (pending->on_cpu_ticks.count == 0 ||
	    pending->on_cpu_ticks.end_ns != thread->sampler->schedule.previous.time_ns)
		return;
	thread_refresh(thread, 0);
	pending->was_alive = !thread->stat.is_exiting;
}

static bool is_same_place(const SampledThread *thread, const SleepPoint *point)
{
	const Sleep *sleep = &thread->tracee->sleep;

	return sleep->known && sleep->point.sp == point->sp && sleep->point.pc == point->pc;
}

/* Whether this is a new wait, rather than the last one resumed after our stops. */
static bool has_left_wait(const SampledThread *thread, const SleepPoint *point)
{
	return !is_same_place(thread, point) ||
	       thread->stats.timeslices > thread->wait->wait_timeslices;
}

static CallContext describe_wait(SampledThread *thread, const Syscall *call, HeldMutexes holds)
{
	const Tracee *tracee = thread->tracee;

	if (tracee->job_stopped)
		return (CallContext){ "(stopped)", .holds = holds };
	if (thread->stat.is_exiting) /* its registers show the call that it was killed in */
		return (CallContext){ "(exiting)", .holds = holds };
	if (call->number < 0)
		return (CallContext){ procfs_is_frozen(tracee->tid) ? "(frozen)" : "(page fault)",
			                  .holds = holds };
	CallContext context = mutexes_describe_call(thread, call, holds);

	if (context.role == ROLE_UNKNOWN)
		context.role = mutexes_note_wait(thread, call);
	return context;
}

/* Adds a sample of a sleeping thread, after any running ones that were waiting for a stack. */
static void add_wait(SampledThread *thread, const SleepPoint *point, Capture capture,
                     HeldMutexes holds, int64_t span_ns, bool was_stopped)
{
	Tracee *tracee = thread->tracee;
	WaitSpan *wait = thread->wait;
	Observation running = thread->pending->on_cpu_ticks;
	TickMark now = thread->sampler->schedule.now, reported = thread->reported.until;
	bool woke = has_left_wait(thread, point) || running.count > 0;
	GlobalLock gil = wait->context.gil;

	set_context(thread, describe_wait(thread, &point->call, holds));
	wait->wait_timeslices = thread->stats.timeslices;
	wait->wait_serial++;
	tracee->sleep =
	    (Sleep){ true, *point, thread->stats, clock_now(),
		         .object = wait->context.object ? g_str_hash(wait->context.object) : 0 };
	capture.wait_serial = was_stopped ? 0 : wait->wait_serial;
	if (running.count > 0) {
		capture.observation = running;
		capture.kernel_frames = unknown_kernel_frames(thread);
		add_to_batch(thread, capture);
		capture = (Capture){ 0 };
	}
	/* A thread that waits for a GIL wakes every few milliseconds, only to ask for it again. */
	capture.woke = woke && !(gil.address && memcmp(&gil, &wait->context.gil, sizeof gil) == 0);
	capture.observation = (Observation){ OBSERVED_ASLEEP, 1, .span_ns = span_ns };
	if (!woke) { /* so all that the thread has used since was for our stops */
		batcher_skip_usage(thread);
		capture.observation =
		    (Observation){ OBSERVED_STILL_ASLEEP,
			               .count = (uint32_t)MAX(now.ticks - reported.ticks, 1) };
	}
	/* If a thread was caught on its way to sleep, its wait begins with a later sample. */
	bool only_ran = span_ns == 0 && running.count > 0;

	if (!only_ran)
		add_to_batch(thread, capture);
	wait->woke = only_ran;
	clear_pending(thread->pending);
	wait_span_begin(thread, WAIT_ASLEEP);
}

/* An exiting thread gives up its memory first, and can then sleep while its files are closed. */
static Capture capture_sleeper(SampledThread *thread, const SleepPoint *point)
{
	Capture capture = stack_take_asleep(thread, point);

	if (capture.snapshot->stack_size == 0)
		thread_refresh(thread, 0);
	if (!thread->stat.is_exiting)
		return capture;
	capture_drop_stack(&capture);
	return (Capture){ .chain = chain_in(thread, TRANSITION_EXIT) };
}

/* False if the thread woke meanwhile. One that cannot stop (disk, vfork) is sampled so too. */
static bool copy_sleeper(SampledThread *thread, const SleepPoint *point, int64_t span_ns)
{
	int64_t timeslices = thread->stats.timeslices;
	Capture capture = capture_sleeper(thread, point);
	HeldMutexes holds = mutexes_held_by(thread);

	if (!thread_read_stats(thread) || thread->stats.timeslices != timeslices) {
		capture_drop_stack(&capture);
		return false;
	}
	wait_span_end(thread);
	add_wait(thread, point, capture, holds, span_ns, false);
	return true;
}

bool observe_wants_registers(SampledThread *thread)
{
	Tracee *tracee = thread->tracee;
	const WaitSpan *wait = thread->wait;

	return wait->kind == WAIT_ASLEEP && thread->shared->wait_needing_stop == wait->wait_serial &&
	       !tracee->job_stopped &&
	       call_survives_stop(&tracee->sleep.point.call, wait->context.object) &&
	       !call_must_stay_asleep(tracee, &tracee->sleep.point.call);
}

bool observe_asleep(SampledThread *thread, const SleepPoint *point, int64_t span_ns)
{
	Tracee *tracee = thread->tracee;
	WaitSpan *wait = thread->wait;

	/* Going back to sleep after our stop is one timeslice, and a brief one. */
	if (wait->returns_to_wait && wait->kind == WAIT_ASLEEP && is_same_place(thread, point) &&
	    thread->stats.timeslices == wait->stats.timeslices + 1 &&
	    thread->stats.cpu_ns - wait->stats.cpu_ns < RETURN_TO_WAIT_CPU) {
		wait->stats = thread->stats;
		batcher_skip_usage(thread);
	}
	wait->returns_to_wait = false;
	bool unchanged =
	    wait->kind == WAIT_ASLEEP && is_same_place(thread, point) && wait_span_continues(thread);
	bool may_stop = !tracee->job_stopped && tracee->state == TRACEE_FREE;

	if (may_stop &&
	    (thread->sampler->options->stop_all ? !call_must_stay_asleep(tracee, &point->call)
	                                        : unchanged && observe_wants_registers(thread)))
		request_stop(thread, (PendingSample){ PURPOSE_ASLEEP, .coverage.span_ns = span_ns }, true);
	else if (unchanged)
		wait->seen = thread->sampler->schedule.now;
	else
		return copy_sleeper(thread, point, span_ns);
	return true;
}

void observe_preempted(SampledThread *thread, Coverage coverage, int64_t since_ns)
{
	Tracee *tracee = thread->tracee;
	PendingSample *pending = thread->pending;
	int64_t end_ns = thread->sampler->schedule.now.time_ns;
	SleepPoint point;
	ThreadPoll state = call_poll_thread(tracee, &point);
	/* A thread that has stopped and waits for us only looks asleep. */
	bool at_stop = state == POLLED_ASLEEP && wait_is_pending(tracee->tid);

	if (state == POLLED_UNREADABLE || (at_stop && observe_is_pending(thread)))
		return;
	bool is_spared =
	    state == POLLED_RUNNABLE && !observe_is_pending(thread) && timeout_may_be_ending(tracee);

	if ((state == POLLED_RUNNABLE || at_stop) && !observe_is_pending(thread) && !is_spared)
		request_stop(thread, (PendingSample){ PURPOSE_PREEMPTED, .since_ns = since_ns }, !at_stop);
	add_running_tick(&pending->on_cpu_ticks, thread, coverage, end_ns);
	pending->was_alive = false;
	if (state == POLLED_GONE || is_spared)
		add_transition(thread, is_spared ? TRANSITION_WAKING : TRANSITION_EXIT);
	else if (state == POLLED_ASLEEP && !at_stop && !copy_sleeper(thread, &point, 0) &&
	         !observe_is_pending(thread)) /* it was on its way to sleep, and is awake again */
		clear_pending(pending);
}

void observe_runnable(SampledThread *thread, Coverage coverage, RunHint hint)
{
	PendingSample pending = { PURPOSE_RUNNABLE, .coverage = coverage, .hint = hint,
		                      .since_ns = hint.was_preempted ? hint.since_ns : clock_now() };

	if (!timeout_may_be_ending(thread->tracee))
		request_stop(thread, pending, true);
}

void observe_queued(SampledThread *thread, int64_t span_ns)
{
	PendingSample pending = { PURPOSE_QUEUED, .coverage.span_ns = span_ns,
		                      .poll_ns = thread->sampler->poll_ns };

	if (timeout_may_be_ending(thread->tracee))
		return;
	if (span_ns > 0 && !procfs_switch_time(&thread->tracee->files, &pending.left))
		pending.coverage.span_ns = 0;
	request_stop(thread, pending, true);
}

/* Time off the CPU that was not spent in the queue was slept. */
static bool slept_at_poll(SampledThread *thread, const Stop *stop)
{
	const PendingSample *pending = thread->pending;
	SwitchTime stopped;
	if (pending->purpose != PURPOSE_QUEUED || pending->coverage.span_ns == 0 ||
	    thread->stats.timeslices != pending->stats.timeslices + 1 ||
	    !procfs_switch_time(&thread->tracee->files, &stopped))
		return false;
	int64_t ran_ns = stopped.cpu_ns - pending->left.cpu_ns;
	int64_t queued_ns = thread->stats.queued_ns - pending->stats.queued_ns;
	int64_t slept_ns = stopped.time_ns - pending->left.time_ns - ran_ns - queued_ns;

	/* Each CPU has its own clock, so after waking on another one this can be negative. */
	return ABS(slept_ns) > SLEEP_LEAST && stop->seen_ns - ran_ns - queued_ns > pending->poll_ns;
}

bool observe_stop(SampledThread *thread, const Stop *stop)
{
	PendingSample *pending = thread->pending;
	if (thread->tracee->process->is_32_bit)
		clear_pending(pending);
	if (!observe_is_pending(thread))
		return false;
	Syscall call = kernel_registers_syscall(&stop->registers);
	Registers registers = registers_from_kernel(&stop->registers);

	thread_read_stats(thread);
	/* The stack that called exec is gone, and the new program has yet to start. At the exec's own
	 * stop the result is not set yet. */
	if (stop->kind == STOP_EXEC ||
	    syscall_began_program(&call, kernel_registers_result(&stop->registers))) {
		pending->capture.chain = chain_in(thread, TRANSITION_EXEC);
		return true;
	}
	pending->capture.context.holds = mutexes_held_by(thread);
	pending->was_asleep = call.number >= 0 && slept_at_poll(thread, stop);
	stack_take_stopped(thread, &registers, call.number >= 0, &pending->capture);
	pending->copying_ns = clock_now() - stop->seen_ns;
	return true;
}

/* A sleeping thread that stops for no sample, and runs no handler, goes back to the same wait. */
static void discount_timeslices(SampledThread *thread, const Stop *stop)
{
	const Tracee *tracee = thread->tracee;
	Syscall call = kernel_registers_syscall(&stop->registers);

	if (stop->kind == STOP_SYSCALL && tracee->restart.active)
		thread->wait->wait_timeslices++;
	else if (tracee->sleep.known &&
	         call_was_waiting(&call, kernel_registers_result(&stop->registers)) &&
	         !(stop->signal && procfs_signal_is_caught(tracee->tid, stop->signal)))
		thread->wait->wait_timeslices += 2;
}

/* A thread that was on a CPU when it was interrupted stops without getting one again. */
static Observation classify_awake(SampledThread *thread, bool in_kernel)
{
	const PendingSample *pending = thread->pending;
	TickMark now = thread->sampler->schedule.now;
	Observation seen = pending->on_cpu_ticks;
	bool was_on_cpu =
	    thread->stats.timeslices == pending->stats.timeslices || pending->hint.was_preempted;

	if (pending->purpose == PURPOSE_RUNNABLE && was_on_cpu && !pending->hint.is_for_callers &&
	    (!in_kernel || pending->hint.accepts_skid)) {
		thread->sampler->batch->counters.skid_samples += in_kernel;
		add_running_tick(&seen, thread, pending->coverage,
		                 MAX(seen.end_ns, pending->first.time_ns));
	} else if (seen.count == 0 && !was_on_cpu) {
		seen = (Observation){ OBSERVED_QUEUED,
			                  .count = (uint32_t)(now.ticks - pending->first.ticks + 1) };
	}
	seen.stayed_awake = pending->stayed_awake && seen.kind == OBSERVED_RUNNING;
	return seen;
}

static void add_awake(SampledThread *thread, const Stop *stop, const Syscall *call)
{
	PendingSample *pending = thread->pending;
	Capture capture = pending->capture;
	bool in_kernel = kernel_registers_show_entry(&stop->registers);

	if (pending->was_asleep) {
		HeldMutexes holds = capture.context.holds;

		set_context(thread, describe_wait(thread, call, holds));
		capture.woke = true;
		capture.observation =
		    (Observation){ OBSERVED_ASLEEP, 1, .span_ns = pending->coverage.span_ns };
		add_to_batch(thread, capture);
		capture = (Capture){ .context.holds = holds };
	}
	capture.observation = classify_awake(thread, in_kernel);
	capture.observation.count -= pending->was_asleep; /* that tick has its sample */
	if (capture.observation.kind == OBSERVED_RUNNING && call->number >= 0)
		capture.kernel_frames = unknown_kernel_frames(thread);
	set_context(thread, mutexes_describe_call(thread, call, capture.context.holds));
	thread->tracee->sleep.known = false;
	add_to_batch(thread, capture);
	clear_pending(pending);
	wait_span_begin(thread, thread->tracee->job_stopped ? WAIT_NONE : WAIT_QUEUED);
}

static void account_overhead(SampledThread *thread, const Stop *stop)
{
	Sampler *sampler = thread->sampler;
	const PendingSample *pending = thread->pending;
	int64_t since_ns =
	    pending->since_ns && observe_is_awaited(thread) ? pending->since_ns : stop->seen_ns;

	sampler->batch->counters.taken_ns += clock_now() - since_ns;
	if (!observe_is_pending(thread)) { /* two wake-ups: ours, and then the thread's */
		sampler->kernel_taken_ns += sampler->timer_cost_ns * WAKING_TIMER_COSTS * 2;
		return;
	}
	sampler->cost_ns += pending->copying_ns + STOP_UPKEEP;
	if (!sampler->options->unwind_live) /* whoever asks for that accepts the delay */
		sampler->delay_ns = MAX(sampler->delay_ns, pending->copying_ns);
}

void observe_after_stop(SampledThread *thread, const Stop *stop)
{
	PendingSample *pending = thread->pending;
	WaitSpan *wait = thread->wait;

	account_overhead(thread, stop);
	if (!observe_is_pending(thread)) {
		discount_timeslices(thread, stop);
		return;
	}
	Registers registers = registers_from_kernel(&stop->registers);
	SleepPoint point = { kernel_registers_syscall(&stop->registers), registers.value[REGISTER_SP],
		                 registers.value[REGISTER_PC] };

	/* Under --stop-all, a tick can find a thread on its way back to sleep after the last one. */
	bool still_waiting = is_same_place(thread, &point) &&
	                     call_was_waiting(&point.call, kernel_registers_result(&stop->registers));

	thread_follow_name(thread);
	if (pending->purpose == PURPOSE_ASLEEP || still_waiting) {
		pending->on_cpu_ticks = (Observation){ 0 }; /* the thread ran only to stop, */
		wait->wait_timeslices++;
		add_wait(thread, &point, pending->capture, pending->capture.context.holds,
		         pending->coverage.span_ns, true);
		wait->wait_timeslices++; /* and has to again, to go back to sleep */
		wait->returns_to_wait = true;
	} else {
		add_awake(thread, stop, &point.call);
	}
	stack_check_maps(thread, &registers);
}
