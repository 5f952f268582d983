#include "sample/capture/observe.h"

#include "arch/syscalls.h"
#include "ptrace/calls.h"
#include "ptrace/wait.h"
#include "sample/capture/batcher.h"
#include "sample/capture/mutexes.h"
#include "sample/capture/rest.h"
#include "sample/capture/stack.h"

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
	PURPOSE_ASLEEP, /* for its registers, or for --stop-all */
} Purpose;

/* A sample that waits for the thread's next stop. */
typedef struct Request {
	Purpose purpose;
	Mark first;       /* the tick that asked for it, */
	SchedStats stats; /* and the counts just before the interrupt */
	int64_t asked_ns;
	bool stayed_awake; /* since its last stop */
	int64_t since_ns;  /* from when we kept it from running; 0 if it was not running */
	Coverage coverage; /* of that tick, unless it is among the proved ones */
	Guess guess;
	SwitchTime left;    /* when a queued thread had last been on a CPU */
	int64_t look_ns;    /* the moment that its poll was meant for */
	Observation proved; /* the ticks that found it on a CPU; several in a long system call */
	bool was_alive;     /* after the last of those */
	bool was_asleep;    /* at `look_ns` */
	Capture capture;    /* between the two halves of the stop */
	/* For how long its stop held it to copy its stack, and the same for its last sample. */
	int64_t copying_ns, last_copying_ns;
} Request;

Coverage coverage_of_ticks(const Sampler *sampler, int ticks)
{
	const Schedule *schedule = &sampler->schedule;

	return (Coverage){ ticks * (schedule->now.time_ns - schedule->previous.time_ns),
		               ticks * schedule->weight_ns, 0 };
}

void observe_begin_thread(SampledThread *thread)
{
	thread->request = g_new0(Request, 1);
	thread->rest = g_new0(Rest, 1);
}

bool observe_is_pending(const SampledThread *thread)
{
	return thread->request->purpose != PURPOSE_NONE;
}

bool observe_is_awaited(const SampledThread *thread)
{
	return observe_is_pending(thread) &&
	       thread->request->first.ticks == thread->sampler->schedule.now.ticks;
}

bool observe_is_in_long_call(const SampledThread *thread)
{
	return observe_is_pending(thread) &&
	       thread->stats.cpu_ns - thread->request->stats.cpu_ns > LONG_CALL_CPU;
}

int64_t observe_asked_ns(const SampledThread *thread)
{
	return thread->request->asked_ns;
}

static void clear_request(Request *request)
{
	*request = (Request){ .last_copying_ns = request->copying_ns };
}

static void ask(SampledThread *thread, Request details, bool interrupts)
{
	const Rest *rest = thread->rest;

	details.asked_ns = clock_now();
	if (interrupts)
		tracee_interrupt(thread->tracee);
	details.first = thread->sampler->schedule.now;
	details.stats = thread->stats;
	details.stayed_awake = !thread->tracee->sleep.known && rest->stats.arrivals > 0 &&
	                       thread->stats.arrivals == rest->stats.arrivals + 1;
	details.last_copying_ns = thread->request->last_copying_ns;
	*thread->request = details;
	thread->tracee->sleep.known &=
	    details.purpose == PURPOSE_ASLEEP || thread->sampler->options->stop_all;
	rest_end(thread);
}

/* The thread could not have been found running while we held it for its last sample. To allow for
 * this sample's own hold instead would make deep stacks lighter than their neighbours. */
static void cover(Observation *running, const SampledThread *thread, Coverage coverage,
                  int64_t end_ns)
{
	int64_t held_ns = running->count == 0 ? thread->request->last_copying_ns : 0;

	running->kind = OBSERVED_RUNNING;
	running->count++;
	running->lost_share = coverage.lost_share;
	running->end_ns = end_ns;
	running->span_ns += coverage.span_ns;
	running->weight_ns += coverage.weight_ns - MIN(held_ns, coverage.weight_ns / 2);
}

static void add(SampledThread *thread, Capture capture)
{
	const Sampler *sampler = thread->sampler;

	capture.situation = rest_situation(thread);
	capture.observation.in_call = capture.situation.call;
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

static void set_situation(SampledThread *thread, Situation situation)
{
	g_free(thread->rest->situation.object);
	thread->rest->situation = situation;
}

static void add_exit(SampledThread *thread)
{
	Request *request = thread->request;

	rest_end(thread);
	set_situation(thread, (Situation){ 0 });
	add(thread, (Capture){ .observation = request->proved,
	                       .chain = chain_in(thread, TRANSITION_EXIT),
	                       .kernel_frames = unknown_kernel_frames(thread) });
	clear_request(request);
}

void observe_end_thread(SampledThread *thread, Fate fate)
{
	if (fate == FATE_EXITED && thread->request->proved.count > 0 && !thread->request->was_alive)
		add_exit(thread);
	g_free(thread->rest->situation.object);
	g_free(thread->rest);
	g_free(thread->request);
}

void observe_review(SampledThread *thread)
{
	Request *request = thread->request;

	if (request->proved.count == 0 ||
	    request->proved.end_ns != thread->sampler->schedule.previous.time_ns)
		return;
	thread_refresh(thread, 0);
	request->was_alive = !thread->stat.is_exiting;
}

static bool is_same_place(const SampledThread *thread, const SleepPoint *point)
{
	const Sleep *sleep = &thread->tracee->sleep;

	return sleep->known && sleep->point.sp == point->sp && sleep->point.pc == point->pc;
}

/* Whether this is a new wait, rather than the last one resumed after our stops. */
static bool has_left_wait(const SampledThread *thread, const SleepPoint *point)
{
	return !is_same_place(thread, point) || thread->stats.arrivals > thread->rest->wait_arrivals;
}

static Situation describe_wait(SampledThread *thread, const Syscall *call)
{
	const Tracee *tracee = thread->tracee;

	if (tracee->job_stopped)
		return (Situation){ .call = "(stopped)" };
	if (call->number < 0)
		return (Situation){ .call = procfs_is_frozen(tracee->tid) ? "(frozen)" : "(page fault)" };
	return (Situation){ .call = syscall_name(call->number),
		                .object = call_object(tracee->tid, call),
		                .futex_use = mutexes_note_wait(thread, call) };
}

/* Adds a sample of a sleeper, after any running ones that were waiting for a stack. */
static void add_wait(SampledThread *thread, const SleepPoint *point, Capture capture,
                     HeldMutexes holds, int64_t span_ns, bool was_stopped)
{
	Tracee *tracee = thread->tracee;
	Rest *rest = thread->rest;
	Observation running = thread->request->proved;
	Mark now = thread->sampler->schedule.now, reported = batcher_reported(thread);
	bool woke = has_left_wait(thread, point) || running.count > 0;

	set_situation(thread, describe_wait(thread, &point->call));
	rest->situation.holds = holds;
	rest->wait_arrivals = thread->stats.arrivals;
	rest->wait_serial++;
	tracee->sleep = (Sleep){ true, *point, thread->stats, clock_now(),
		                     rest->situation.object ? g_str_hash(rest->situation.object) : 0 };
	capture.wait_serial = was_stopped ? 0 : rest->wait_serial;
	if (running.count > 0) {
		capture.observation = running;
		capture.kernel_frames = unknown_kernel_frames(thread);
		add(thread, capture);
		capture = (Capture){ 0 };
	}
	capture.woke = woke;
	capture.observation = (Observation){ OBSERVED_ASLEEP, 1, .span_ns = span_ns };
	if (!woke) { /* so all that it has used since was for our stops */
		batcher_skip_usage(thread);
		capture.observation =
		    (Observation){ OBSERVED_STILL_ASLEEP,
			               .count = (uint32_t)MAX(now.ticks - reported.ticks, 1) };
	}
	/* If it was caught running on its way to sleep, its wait begins with a later sample. */
	bool only_ran = span_ns == 0 && running.count > 0;

	if (!only_ran)
		add(thread, capture);
	rest->woke = only_ran;
	clear_request(thread->request);
	rest_begin(thread, REST_ASLEEP);
}

/* False if it woke meanwhile. A thread that cannot stop (disk, vfork) is sampled this way too. */
static bool copy_sleeper(SampledThread *thread, const SleepPoint *point, int64_t span_ns)
{
	int64_t arrivals = thread->stats.arrivals;
	Snapshot *snapshot = stack_take_asleep(thread, point);
	HeldMutexes holds = mutexes_held_by(thread);

	if (!thread_read_stats(thread) || thread->stats.arrivals != arrivals) {
		snapshot_free(snapshot);
		return false;
	}
	rest_end(thread);
	add_wait(thread, point, (Capture){ .snapshot = snapshot }, holds, span_ns, false);
	return true;
}

bool observe_wants_registers(SampledThread *thread)
{
	Tracee *tracee = thread->tracee;
	const Rest *rest = thread->rest;

	return rest->kind == REST_ASLEEP && thread->shared->wait_needing_stop == rest->wait_serial &&
	       !tracee->job_stopped &&
	       call_survives_stop(&tracee->sleep.point.call, rest->situation.object) &&
	       !call_must_stay_asleep(tracee, &tracee->sleep.point.call);
}

bool observe_asleep(SampledThread *thread, const SleepPoint *point, int64_t span_ns)
{
	Tracee *tracee = thread->tracee;
	Rest *rest = thread->rest;

	/* Going back to sleep after our stop is one timeslice, and a brief one. */
	if (rest->returns_to_wait && rest->kind == REST_ASLEEP && is_same_place(thread, point) &&
	    thread->stats.arrivals == rest->stats.arrivals + 1 &&
	    thread->stats.cpu_ns - rest->stats.cpu_ns < RETURN_TO_WAIT_CPU) {
		rest->stats = thread->stats;
		batcher_skip_usage(thread);
	}
	rest->returns_to_wait = false;
	bool unchanged =
	    rest->kind == REST_ASLEEP && is_same_place(thread, point) && rest_continues(thread);
	bool may_stop = !tracee->job_stopped && tracee->state == TRACEE_FREE;

	if (may_stop &&
	    (thread->sampler->options->stop_all ? !call_must_stay_asleep(tracee, &point->call)
	                                        : unchanged && observe_wants_registers(thread)))
		ask(thread, (Request){ PURPOSE_ASLEEP, .coverage.span_ns = span_ns }, true);
	else if (unchanged)
		rest->seen = thread->sampler->schedule.now;
	else
		return copy_sleeper(thread, point, span_ns);
	return true;
}

void observe_preempted(SampledThread *thread, Coverage coverage, int64_t since_ns)
{
	Tracee *tracee = thread->tracee;
	Request *request = thread->request;
	int64_t end_ns = thread->sampler->schedule.now.time_ns;
	SleepPoint point;
	ThreadPoll sighting = call_poll_thread(tracee, &point);
	/* A thread that has stopped and waits for us only looks asleep. */
	bool at_stop = sighting == SEEN_ASLEEP && wait_is_pending(tracee->tid);

	if (sighting == SEEN_UNREADABLE || (at_stop && observe_is_pending(thread)))
		return;
	if ((sighting == SEEN_RUNNABLE || at_stop) && !observe_is_pending(thread))
		ask(thread, (Request){ PURPOSE_PREEMPTED, .since_ns = since_ns }, !at_stop);
	cover(&request->proved, thread, coverage, end_ns);
	request->was_alive = false;
	if (sighting == SEEN_GONE)
		add_exit(thread);
	else if (sighting == SEEN_ASLEEP && !at_stop && !copy_sleeper(thread, &point, 0) &&
	         !observe_is_pending(thread)) /* it was on its way to sleep, and is awake again */
		clear_request(request);
}

void observe_runnable(SampledThread *thread, Coverage coverage, Guess guess)
{
	Request request = { PURPOSE_RUNNABLE, .coverage = coverage, .guess = guess,
		                .since_ns = guess.was_preempted ? guess.since_ns : clock_now() };

	ask(thread, request, true);
}

void observe_queued(SampledThread *thread, int64_t span_ns)
{
	Request request = { PURPOSE_QUEUED, .coverage.span_ns = span_ns,
		                .look_ns = thread->sampler->look_ns };

	if (span_ns > 0 && !procfs_switch_time(&thread->tracee->files, &request.left))
		request.coverage.span_ns = 0;
	ask(thread, request, true);
}

/* Time off the CPU that was not spent in the queue was slept. */
static bool slept_at_look(SampledThread *thread, const Stop *stop)
{
	const Request *request = thread->request;
	SwitchTime stopped;
	if (request->purpose != PURPOSE_QUEUED || request->coverage.span_ns == 0 ||
	    thread->stats.arrivals != request->stats.arrivals + 1 ||
	    !procfs_switch_time(&thread->tracee->files, &stopped))
		return false;
	int64_t ran_ns = stopped.cpu_ns - request->left.cpu_ns;
	int64_t queued_ns = thread->stats.queued_ns - request->stats.queued_ns;
	int64_t slept_ns = stopped.time_ns - request->left.time_ns - ran_ns - queued_ns;

	/* Each CPU has its own clock, so after waking on another one this can be negative. */
	return ABS(slept_ns) > SLEEP_LEAST && stop->seen_ns - ran_ns - queued_ns > request->look_ns;
}

bool observe_stop(SampledThread *thread, const Stop *stop)
{
	Request *request = thread->request;
	if (thread->tracee->process->is_32_bit)
		clear_request(request);
	if (!observe_is_pending(thread))
		return false;
	Syscall call = kernel_registers_syscall(&stop->registers);
	Registers registers = registers_from_kernel(&stop->registers);

	thread_read_stats(thread);
	/* The stack that called exec is gone, and the new program has yet to start. At the exec's own
	 * stop the result is not set yet. */
	if (stop->kind == STOP_EXEC ||
	    syscall_began_program(&call, kernel_registers_result(&stop->registers))) {
		request->capture.chain = chain_in(thread, TRANSITION_EXEC);
		return true;
	}
	request->capture.situation.holds = mutexes_held_by(thread);
	request->was_asleep = call.number >= 0 && slept_at_look(thread, stop);
	stack_take_held(thread, &registers, &request->capture);
	request->copying_ns = clock_now() - stop->seen_ns;
	return true;
}

/* A sleeper that stops for no sample, and runs no handler, goes back to the wait that it was in. */
static void excuse_timeslices(SampledThread *thread, const Stop *stop)
{
	const Tracee *tracee = thread->tracee;
	Syscall call = kernel_registers_syscall(&stop->registers);

	if (stop->kind == STOP_SYSCALL && tracee->restart.active)
		thread->rest->wait_arrivals++;
	else if (tracee->sleep.known &&
	         call_was_waiting(&call, kernel_registers_result(&stop->registers)) &&
	         !(stop->signal && procfs_signal_is_caught(tracee->tid, stop->signal)))
		thread->rest->wait_arrivals += 2;
}

/* A thread that was on a CPU when it was interrupted stops without getting one again. */
static Observation judge(SampledThread *thread, bool in_kernel)
{
	const Request *request = thread->request;
	Mark now = thread->sampler->schedule.now;
	Observation seen = request->proved;
	bool was_on_cpu =
	    thread->stats.arrivals == request->stats.arrivals || request->guess.was_preempted;

	if (request->purpose == PURPOSE_RUNNABLE && was_on_cpu &&
	    (!in_kernel || request->guess.accepts_skid)) {
		batcher_batch(thread->sampler)->counters.skid_samples += in_kernel;
		cover(&seen, thread, request->coverage, MAX(seen.end_ns, request->first.time_ns));
	} else if (seen.count == 0 && !was_on_cpu) {
		seen = (Observation){ OBSERVED_QUEUED,
			                  .count = (uint32_t)(now.ticks - request->first.ticks + 1) };
	}
	seen.stayed_awake = request->stayed_awake && seen.kind == OBSERVED_RUNNING;
	return seen;
}

static void add_awake(SampledThread *thread, const Stop *stop, const Syscall *call)
{
	Request *request = thread->request;
	Capture capture = request->capture;
	bool in_kernel = kernel_registers_show_entry(&stop->registers);

	if (request->was_asleep) {
		HeldMutexes holds = capture.situation.holds;

		set_situation(thread, describe_wait(thread, call));
		thread->rest->situation.holds = holds;
		capture.woke = true;
		capture.observation =
		    (Observation){ OBSERVED_ASLEEP, 1, .span_ns = request->coverage.span_ns };
		add(thread, capture);
		capture = (Capture){ .situation.holds = holds };
	}
	capture.observation = judge(thread, in_kernel);
	capture.observation.count -= request->was_asleep; /* that tick has its sample */
	if (capture.observation.kind == OBSERVED_RUNNING && call->number >= 0)
		capture.kernel_frames = unknown_kernel_frames(thread);
	set_situation(thread, (Situation){ call->number >= 0 ? syscall_name(call->number) : NULL,
	                                   call_object(thread->tracee->tid, call),
	                                   .holds = capture.situation.holds });
	thread->tracee->sleep.known = false;
	add(thread, capture);
	clear_request(request);
	rest_begin(thread, thread->tracee->job_stopped ? REST_NONE : REST_QUEUED);
}

static void charge(SampledThread *thread, const Stop *stop)
{
	Sampler *sampler = thread->sampler;
	const Request *request = thread->request;
	int64_t since_ns =
	    request->since_ns && observe_is_awaited(thread) ? request->since_ns : stop->seen_ns;

	batcher_batch(sampler)->counters.taken_ns += clock_now() - since_ns;
	if (!observe_is_pending(thread)) { /* we had to be woken for it, and then the thread had */
		sampler->kernel_taken_ns += sampler->timer_cost_ns * WAKING_TIMER_COSTS * 2;
		return;
	}
	sampler->cost_ns += request->copying_ns + STOP_UPKEEP;
	if (!sampler->options->unwind_live) /* whoever asks for that accepts the delay */
		sampler->delay_ns = MAX(sampler->delay_ns, request->copying_ns);
}

void observe_after_stop(SampledThread *thread, const Stop *stop)
{
	Request *request = thread->request;
	Rest *rest = thread->rest;

	charge(thread, stop);
	if (!observe_is_pending(thread)) {
		excuse_timeslices(thread, stop);
		return;
	}
	Registers registers = registers_from_kernel(&stop->registers);
	SleepPoint point = { kernel_registers_syscall(&stop->registers), registers.value[REGISTER_SP],
		                 registers.value[REGISTER_PC] };

	/* Under --stop-all, a tick can find a sleeper on its way back to sleep after the last one. */
	bool still_waiting = is_same_place(thread, &point) &&
	                     call_was_waiting(&point.call, kernel_registers_result(&stop->registers));

	thread_follow_name(thread);
	if (request->purpose == PURPOSE_ASLEEP || still_waiting) {
		request->proved = (Observation){ 0 }; /* it ran only to stop, */
		rest->wait_arrivals++;
		add_wait(thread, &point, request->capture, request->capture.situation.holds,
		         request->coverage.span_ns, true);
		rest->wait_arrivals++; /* and has to again, to go back to sleep */
		rest->returns_to_wait = true;
	} else {
		add_awake(thread, stop, &point.call);
	}
	stack_check_maps(thread, &registers);
}
