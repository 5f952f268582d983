#include "trace/sampler.h"

#include "arch/syscalls.h"
#include "trace/calls.h"
#include "trace/events.h"
#include "trace/mutexes.h"
#include "trace/outbox.h"
#include "trace/stack.h"

#define DISPLACEMENT_SLACK (20 * MICROSECOND)
#define RESUMING_TAKES (50 * MICROSECOND)
#define RETURN_TO_WAIT_CPU (200 * MICROSECOND)
#define QUEUING_PER_SAMPLE (200 * MICROSECOND) /* at most, behind our own threads */

enum {
	DORMANT_AFTER_TICKS = 50,
	TURNS_PER_SAMPLE = 2, /* a thread gets its CPU back after our helper, and after its stop */
	/* A stop in a system call buys this many samples with the cure for skid. When they are spent,
	 * one sample may skid before the next are bought, which bounds the bias at half a point. */
	CURE_TICKS_PER_HIT = 200,
	CURE_TICKS_MOST = 400,
};

static bool has_run(const Tracee *tracee, const SchedStats *stats)
{
	return stats->arrivals != tracee->stats.arrivals || stats->cpu_ns != tracee->stats.cpu_ns;
}

static bool is_same_place(const Tracee *tracee, const SleepPoint *point)
{
	return tracee->asleep && tracee->sleep.sp == point->sp && tracee->sleep.pc == point->pc;
}

/* Whether this is a new wait, rather than the last one resumed after our stops. */
static bool has_left_wait(const Tracee *tracee, const SleepPoint *point, const SchedStats *stats)
{
	return !is_same_place(tracee, point) || stats->arrivals > tracee->wait_arrivals;
}

static void note_wait(Session *session, Tracee *tracee, const SleepPoint *point,
                      const SchedStats *stats)
{
	int64_t number = point->call.number;

	if (!syscall_is_resumption(number) || !is_same_place(tracee, point)) {
		g_free(tracee->object);
		tracee->object = tracee->group_stopped ? NULL : call_object(tracee->tid, &point->call);
		tracee->call = number >= 0 ? syscall_name(number) : "(page fault)";
		tracee->futex_use =
		    tracee->group_stopped ? USE_UNKNOWN : mutexes_note_wait(session, tracee, &point->call);
	}
	if (tracee->group_stopped)
		tracee->call = "(stopped)";
	tracee->writes_finished = -1;
	tracee->asleep = true;
	tracee->sleep = *point;
	tracee->stats = tracee->asleep_stats = *stats;
	tracee->wait_arrivals = stats->arrivals;
	tracee->asleep_since_ns = clock_now();
	tracee->wait_serial++;
}

/* A sample in the call in which the tracee last slept. */
static void add_in_wait(Session *session, Tracee *tracee, Capture sample, Mark until)
{
	sample.count = MAX(sample.count, 1);
	sample.call = tracee->call;
	sample.object = g_strdup(tracee->object);
	sample.futex_use = tracee->futex_use;
	sample.holds = tracee->holds;
	outbox_add_sample(session, tracee, sample, until);
}

static void request(Session *session, Tracee *tracee, Request details)
{
	details.first = session->schedule.now;
	details.posted_ns = clock_now();
	tracee_interrupt(tracee);
	outbox_add_sleep(session, tracee);
	tracee->request = details;
	tracee_set_requested(session, tracee, true);
}

static void postpone(Session *session, Tracee *tracee)
{
	const Schedule *schedule = &session->schedule;

	outbox_add_sleep(session, tracee);
	tracee->asleep = false;
	tracee->owed_ns += MAX(schedule->now.slots - tracee->reported.slots, 0) * schedule->interval_ns;
	tracee->reported = schedule->now;
}

/* restart.h repairs such a wait, but were we killed before that, the filter might kill it too. */
static bool must_stay_asleep(Tracee *tracee, const Syscall *call)
{
	return syscall_needs_resumption(call) && tracee_is_sandboxed(tracee);
}

static bool wants_registers(Tracee *tracee)
{
	return tracee->thread->wait_needing_stop == tracee->wait_serial && !tracee->group_stopped &&
	       call_survives_stop(&tracee->sleep.call, tracee->object) &&
	       !must_stay_asleep(tracee, &tracee->sleep.call);
}

/* False if it woke while its stack was being copied. */
static bool look_asleep(Session *session, Tracee *tracee, const SleepPoint *point,
                        const SchedStats *stats, Turn turn)
{
	/* Going back to sleep after our stop is one turn on the CPU, and a brief one. */
	if (tracee->returns_to_wait && is_same_place(tracee, point) &&
	    stats->arrivals == tracee->stats.arrivals + 1 &&
	    stats->cpu_ns - tracee->stats.cpu_ns < RETURN_TO_WAIT_CPU)
		tracee->stats = *stats;
	tracee->returns_to_wait = false;

	bool unchanged = is_same_place(tracee, point) && !has_run(tracee, stats);
	bool may_stop = !tracee->group_stopped && !tracee->interrupted;

	if (may_stop && (session->options->stop_all ? !must_stay_asleep(tracee, &point->call)
	                                            : unchanged && wants_registers(tracee))) {
		request(session, tracee, (Request){ .stats = *stats, .was_asleep = true });
		return true;
	}
	if (unchanged) {
		tracee_set_requested(session, tracee, false);
		return true;
	}
	Snapshot *snapshot = stack_take_asleep(session, tracee, point);
	bool writes = syscall_facts(point->call.number)->counted_write;
	int64_t writes_finished = writes ? procfs_writes_finished(&tracee->files) : -1;
	Holds holds = mutexes_held_by(session, tracee);
	SchedStats after;
	if (!procfs_sched_stats(&tracee->files, &after) || after.arrivals != stats->arrivals) {
		snapshot_free(snapshot);
		return false;
	}
	/* A thread that cannot stop (disk, vfork) is sampled as the sleeper that it is. */
	outbox_add_sleep(session, tracee);
	tracee_set_requested(session, tracee, false);
	if (tracee->sampled)
		tracee->active = session->schedule.now;
	/* If it had the CPU when we came for it, the tick found it on its way to sleep. */
	Capture first = { turn == TURN_ITS_OWN ? CAPTURE_RUNNING : CAPTURE_BLOCKED,
		              .snapshot = snapshot, .woke = has_left_wait(tracee, point, &after) };
	note_wait(session, tracee, point, &after);
	tracee->holds = holds;
	first.wait_serial = tracee->wait_serial;
	tracee->writes_finished = writes_finished;
	add_in_wait(session, tracee, first, session->schedule.now);
	return true;
}

static void look_runnable(Session *session, Tracee *tracee, const SchedStats *stats, Look look)
{
	tracee->active = session->schedule.now;
	if (tracee->requested)
		return;
	/* While it is provably still in its call, its stack is known, and a stop could only cut a
	 * transfer short. */
	bool has_not_run = tracee->asleep && !has_run(tracee, stats);
	if (!session->options->stop_all &&
	    (has_not_run || (tracee->asleep && tracee->writes_finished >= 0 &&
	                     tracee->writes_finished == procfs_writes_finished(&tracee->files)))) {
		outbox_add_sleep(session, tracee);
		tracee->stats = *stats;
		add_in_wait(session, tracee,
		            (Capture){ .kind = has_not_run ? CAPTURE_RUNNABLE : CAPTURE_RUNNING },
		            session->schedule.now);
		return;
	}
	/* One that has waited for a CPU ever since its last stop has nothing new to show. */
	if (!session->options->stop_all && !look.at_stop && !tracee->asleep && tracee->sampled &&
	    stats->arrivals == tracee->still_arrivals)
		outbox_add_sample(session, tracee, (Capture){ CAPTURE_RUNNABLE, .count = 1 },
		                  session->schedule.now);
	else if (look.would_skid && !look.at_stop)
		postpone(session, tracee);
	else
		request(session, tracee,
		        (Request){ .stats = *stats,
		                   .displaced_ns = look.takeover.since_ns,
		                   .turn = look.turn,
		                   .was_stopped = look.at_stop });
}

/* A thread that we pushed off its CPU left it at the very moment that we got it. One that woke
 * meanwhile is just as runnable, but did not. */
static Turn whose_turn(Session *session, Tracee *tracee, const SchedStats *stats, Sighting sighting,
                       Takeover takeover)
{
	const Schedule *schedule = &session->schedule;
	bool runnable = sighting == SEEN_RUNNABLE;

	if (!has_run(tracee, stats))
		return TURN_UNKNOWN;
	/* A late tick stands for the time that it missed, which the thread's own count describes. */
	if (schedule->was_late && runnable && tracee->sampled &&
	    stats->cpu_ns - tracee->stats.cpu_ns >
	        (schedule->now.slots - tracee->seen.slots) * schedule->interval_ns / 2)
		return TURN_ITS_OWN;
	bool only_we_stopped_it = !tracee->asleep && stats->arrivals <= tracee->stats.arrivals + 1;
	if (runnable && only_we_stopped_it)
		return TURN_UNKNOWN;
	session->unsteady_ns = clock_now();
	if (takeover.switch_ns == 0)
		return TURN_UNKNOWN;
	return procfs_switch_time(&tracee->files) == takeover.switch_ns ? TURN_ITS_OWN
	                                                                : TURN_NOT_ITS_OWN;
}

/* A thread that we have just resumed looks asleep until its CPU has taken the wake-up. */
static bool is_resuming(Tracee *tracee, const SchedStats *stats)
{
	ThreadStat stat;

	return !tracee->asleep && tracee->sampled && stats->arrivals == tracee->stats.arrivals &&
	       procfs_stat(&tracee->files, &stat) && stat.state == 'R';
}

/* False if it should be looked at again. */
static bool look_once(Session *session, Tracee *tracee, Look look)
{
	SchedStats stats = tracee->stats;
	SleepPoint point;
	bool has_stats = procfs_sched_stats(&tracee->files, &stats);
	Sighting sighting = procfs_sight(&tracee->files, &point);

	if (tracee->reported_cpu_ns < 0 && has_stats)
		tracee->reported_cpu_ns = stats.cpu_ns;
	if (sighting == SEEN_GONE) {
		outbox_add_sleep(session, tracee);
		tracee_move(tracee, NULL);
		return true;
	}
	if (sighting == SEEN_UNREADABLE || !has_stats) {
		session->batch->note =
		    "Some threads were not sampled, because the kernel hides their "
		    "state: the program made itself non-dumpable, or /proc is restricted.";
		return true;
	}
	if (sighting == SEEN_ASLEEP && is_resuming(tracee, &stats))
		sighting = SEEN_RUNNABLE;
	look.turn = whose_turn(session, tracee, &stats, sighting, look.takeover);
	/* A thread that has stopped and waits for us only looks asleep. */
	look.at_stop = sighting == SEEN_ASLEEP && (tracee->interrupted || has_run(tracee, &stats)) &&
	               events_has_one(tracee->tid);
	if (sighting == SEEN_RUNNABLE || look.at_stop)
		look_runnable(session, tracee, &stats, look);
	else if (!look_asleep(session, tracee, &point, &stats, look.turn))
		return false;
	tracee->seen = session->schedule.now;
	return true;
}

static bool is_due(const Session *session, Tracee *tracee)
{
	return !tracee->process->is_32_bit &&
	       (!session->options->once || !tracee->sampled || wants_registers(tracee));
}

void sampler_look(Session *session, Tracee *tracee, Look look)
{
	Mark now = session->schedule.now;

	if (!is_due(session, tracee))
		return;
	if (!tracee->wanted) { /* for now: it may yet take a name that is */
		outbox_add_sleep(session, tracee);
		tracee->asleep = false;
		tracee->reported = tracee->seen = now;
		tracee->reported_cpu_ns = -1;
		procfs_sched_stats(&tracee->files, &tracee->stats);
		tracee_move(tracee, &session->dormant);
		return;
	}
	if (!look_once(session, tracee, look))
		look_once(session, tracee, look);
	if (tracee->queue && tracee->asleep && !tracee->requested && !session->options->stop_all &&
	    (tracee->active.ticks == 0 || now.ticks - tracee->active.ticks > DORMANT_AFTER_TICKS)) {
		tracee_move(tracee, tracee->has_woken ? &session->dozing : &session->dormant);
		thread_files_close(&tracee->files, FILE_SCHEDSTAT + 1);
	}
}

void sampler_poll(Session *session, Tracee *tracee)
{
	const Schedule *schedule = &session->schedule;
	SchedStats stats = tracee->stats;

	if (tracee->seen.ticks == schedule->now.ticks) { /* it became dormant in this very tick */
		tracee_move(tracee, tracee->queue);
		return;
	}
	if (procfs_sched_stats(&tracee->files, &stats) && !has_run(tracee, &stats) &&
	    !(tracee->asleep && wants_registers(tracee))) {
		tracee->seen = schedule->now;
		tracee_move(tracee, tracee->queue);
		return;
	}
	/* What it did before a late poll could not be sampled, so later samples must not carry it. */
	if (tracee->wanted && tracee->seen.ticks < schedule->previous.ticks)
		session->batch->counters.unsampled_cpu_ns += tracee_take_cpu(tracee, stats.cpu_ns);
	tracee->has_woken = true;

	/* It woke at some time since the last poll. It slept for all of that but what it has used. */
	int64_t used_ns =
	    stats.cpu_ns - tracee->stats.cpu_ns + stats.queued_ns - tracee->stats.queued_ns;
	int64_t used = used_ns / schedule->interval_ns;
	if (schedule->previous.ticks - used > tracee->seen.ticks)
		tracee->seen = (Mark){ schedule->previous.slots - used, schedule->previous.ticks - used };
	if (!tracee->wanted)
		tracee->reported = schedule->previous;
	tracee_move(tracee, &session->awake);
}

static CallChain *chain_in(const Session *session, Transition transition)
{
	CodeAddress nowhere = { module_set_transition(session->options->modules, transition), 0 };
	CallChain *chain = call_chain_new();

	g_array_append_val(chain->frames, nowhere);
	return chain;
}

void sampler_take(Session *session, Tracee *tracee, const KernelRegisters *registers, bool at_exec,
                  StopSample *sample)
{
	Syscall call = kernel_registers_syscall(registers);

	*sample = (StopSample){
		.registers = registers_from_kernel(registers),
		.stats = tracee->request.stats,
		.stopped_ns = clock_now(),
	};
	sample->just_resumed = sample->registers.value[REGISTER_PC] == tracee->resumed_pc &&
	                       tracee->request.posted_ns - tracee->resumed_ns < RESUMING_TAKES;
	tracee->last_sp = sample->registers.value[REGISTER_SP];
	procfs_sched_stats(&tracee->files, &sample->stats);
	/* The stack that called exec is gone, and the new program has yet to start. At the exec's own
	 * stop the result is not set yet. */
	if (at_exec || syscall_began_program(&call, kernel_registers_result(registers))) {
		sample->capture.chain = chain_in(session, TRANSITION_EXEC);
		return;
	}
	sample->capture.holds = mutexes_held_by(session, tracee);
	stack_take_held(session, tracee, &sample->registers, &sample->capture);
	session->longest_copy_ns = MAX(session->longest_copy_ns, clock_now() - sample->stopped_ns);
}

/* Whether it was waiting for a CPU at the tick, rather than on one. If we took its CPU it has had
 * to wait in either case, and what tells is whether it began to wait before we came. */
static bool was_queued(const Tracee *tracee, const StopSample *sample)
{
	const Request *asked = &tracee->request;
	int64_t waited_ns = sample->stats.queued_ns - asked->stats.queued_ns;

	if (asked->was_stopped || sample->just_resumed) /* time that we took is not its CPU time */
		return true;
	if (sample->stats.arrivals == asked->stats.arrivals)
		return false;
	if (asked->turn != TURN_UNKNOWN)
		return asked->turn == TURN_NOT_ITS_OWN;
	if (tracee->sampled && !has_run(tracee, &asked->stats))
		return true;
	return sample->stopped_ns - waited_ns <
	       MIN(asked->displaced_ns - DISPLACEMENT_SLACK, asked->posted_ns);
}

static void watch_skid(Session *session, Tracee *tracee, bool in_call)
{
	if (tracee->request.displaced_ns == NEVER && (in_call || tracee->faults_often))
		session->batch->counters.skid_samples++;
	tracee->cure_ticks =
	    CLAMP(tracee->cure_ticks + (in_call ? CURE_TICKS_PER_HIT : -1), 0, CURE_TICKS_MOST);
}

static bool ran_unbroken(const Tracee *tracee, const SchedStats *stats)
{
	return tracee->sampled && !tracee->asleep &&
	       stats->arrivals - tracee->stats.arrivals <= TURNS_PER_SAMPLE &&
	       stats->queued_ns - tracee->stats.queued_ns < QUEUING_PER_SAMPLE;
}

static void finish_runnable(Session *session, Tracee *tracee, const Syscall *call,
                            StopSample *sample)
{
	const Request *asked = &tracee->request;
	Capture *first = &sample->capture;
	bool queued = was_queued(tracee, sample);

	first->kind = queued ? CAPTURE_RUNNABLE : CAPTURE_RUNNING;
	first->count = 1;
	first->call = call->number >= 0 ? syscall_name(call->number) : NULL;
	first->object = call_object(tracee->tid, call);
	if (!queued)
		watch_skid(session, tracee, call->number >= 0);

	/* Ticks that passed before the stop found it in the same place: waiting, or in the kernel. */
	bool mostly_waited = sample->stats.queued_ns - asked->stats.queued_ns >
	                     (sample->stopped_ns - asked->posted_ns) / 2;
	Capture rest = {
		.kind = mostly_waited ? CAPTURE_RUNNABLE : CAPTURE_RUNNING,
		.count = (uint32_t)(tracee->seen.ticks - asked->first.ticks),
		.call = first->call,
		.holds = first->holds,
	};
	rest.object = rest.count > 0 ? g_strdup(first->object) : NULL;
	first->wall_ns = tracee->owed_ns;
	if (!queued && rest.count == 0 && ran_unbroken(tracee, &sample->stats))
		first->unbroken_ns = sample->stopped_ns - tracee->stopped_ns;
	tracee->stopped_ns = sample->stopped_ns;
	tracee->owed_ns = 0;
	tracee->asleep = false;
	tracee->stats = sample->stats;
	tracee->still_arrivals = first->call || first->holds.futexes[0] ? -1 : sample->stats.arrivals;
	outbox_add_sample(session, tracee, *first, asked->first);
	if (rest.count > 0)
		outbox_add_sample(session, tracee, rest, tracee->seen);
}

void sampler_catch_exit(Session *session, Tracee *tracee)
{
	const Request *asked = &tracee->request;
	SchedStats stats;

	if (!tracee->requested || asked->was_asleep || asked->was_stopped ||
	    !procfs_sched_stats(&tracee->files, &stats))
		return;
	/* One that was killed while it waited for a CPU has not stopped either. */
	if (stats.arrivals != asked->stats.arrivals && asked->turn != TURN_ITS_OWN &&
	    stats.cpu_ns - asked->stats.cpu_ns < session->schedule.interval_ns)
		return;
	Capture sample = {
		.kind = CAPTURE_RUNNING,
		.count = (uint32_t)(tracee->seen.ticks - asked->first.ticks + 1),
		.exiting = true,
		.chain = chain_in(session, TRANSITION_EXIT),
	};
	tracee->stats = stats;
	outbox_add_sample(session, tracee, sample, tracee->seen);
}

void sampler_finish(Session *session, Tracee *tracee, const KernelRegisters *registers,
                    StopSample *sample)
{
	SleepPoint point = { kernel_registers_syscall(registers), sample->registers.value[REGISTER_SP],
		                 sample->registers.value[REGISTER_PC] };
	/* Under --stop-all, a tick can find a sleeper on its way back to sleep after the last one. */
	bool still_waiting = session->options->stop_all && is_same_place(tracee, &point) &&
	                     call_was_waiting(&point.call, kernel_registers_result(registers));

	if (tracee->request.was_asleep || still_waiting) {
		tracee->wait_arrivals++; /* it had to run to stop, */
		sample->capture.woke = has_left_wait(tracee, &point, &sample->stats);
		note_wait(session, tracee, &point, &sample->stats);
		tracee->holds = sample->capture.holds;
		tracee->wait_arrivals++; /* and has to again, to go back to sleep */
		sample->capture.kind = CAPTURE_BLOCKED;
		sample->capture.count = (uint32_t)(tracee->seen.ticks - tracee->request.first.ticks + 1);
		add_in_wait(session, tracee, sample->capture, tracee->seen);
		tracee->returns_to_wait = tracee->request.was_asleep;
	} else {
		finish_runnable(session, tracee, &point.call, sample);
	}
	tracee_set_requested(session, tracee, false);
	stack_check_maps(session, tracee, &sample->registers);
}
