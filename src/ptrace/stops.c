#include "ptrace/stops.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <sys/ptrace.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "ptrace/calls.h"
#include "ptrace/faults.h"
#include "ptrace/ignored_signals.h"
#include "ptrace/leak_check.h"
#include "ptrace/lifecycle.h"
#include "ptrace/restart.h"
#include "ptrace/wait.h"

#define SCAN_LIMIT MILLISECOND
#define DRAIN_LIMIT (200 * MILLISECOND)
#define PROMPT_STOP (500 * MICROSECOND)

enum {
	SCAN_NS_PER_TRACEE = 200, /* at most; if a scan took longer, we were preempted */
	QUICK_SCAN_TRACEES = 32,  /* scanning so few costs no more than waiting for one */
	SCAN_SHARE = 20, /* a scan visits every tracee, so it gets one part in this many of our time */
};

static StopKind decode(int status)
{
	int signal = status & 0xff;

	switch (status >> 8) {
	case 0:
		return signal == SYSCALL_STOP_SIGNAL ? STOP_SYSCALL : STOP_SIGNAL;
	case PTRACE_EVENT_STOP:
		return signal == SIGTRAP ? STOP_INTERRUPT : STOP_JOB;
	case PTRACE_EVENT_EXEC:
		return STOP_EXEC;
	case PTRACE_EVENT_EXIT:
		return STOP_EXIT;
	default:
		return STOP_SPAWN;
	}
}

static enum __ptrace_request choose_resumption(Tracee *tracee)
{
	bool is_leaving = tracee->process->is_leak_checked || tracee->set->draining;

	tracee->is_followed = restart_follows(tracee);
	/* Detached now, the thread would break off the call that it is entering. */
	if (is_leaving && tracee->is_in_call) {
		tracee_interrupt_at_once(tracee);
		return PTRACE_CONT;
	}
	/* Detaching has the kernel drop ignored signals again from now on, rather than a moment
	 * later. */
	if (tracee->process->is_leak_checked || (is_leaving && ignored_signals_keep_coming(tracee))) {
		tracee_set_state(tracee, TRACEE_DETACHED);
		return PTRACE_DETACH;
	}
	if (tracee->job_stopped) /* listening keeps it stopped, and lets SIGCONT through */
		return PTRACE_LISTEN;
	return tracee->is_followed ? PTRACE_SYSCALL : PTRACE_CONT;
}

static void resume(Tracee *tracee)
{
	TraceeSet *set = tracee->set;
	int64_t stopped_ns = clock_now() - tracee->stopped_since_ns; /* resuming may preempt us */

	ignored_signals_guard_siblings(tracee, tracee->signal);
	TRACE_NOTIFY(set, on_before_resume, tracee);
	ptrace(choose_resumption(tracee), tracee->tid, NULL, GINT_TO_POINTER(tracee->signal));
	tracee->signal = 0;
	if (tracee->state != TRACEE_INTERRUPTED && tracee->state != TRACEE_DETACHED)
		tracee_set_state(tracee, TRACEE_FREE);
	leak_check_service(set);
	set->counters.stops++;
	set->counters.stopped_ns += stopped_ns;
	set->counters.stopped_max_ns = MAX(set->counters.stopped_max_ns, stopped_ns);
}

void stops_resume_kept(TraceeSet *set)
{
	while (set->kept_stopped->len > 0)
		resume(g_ptr_array_index(set->kept_stopped, 0));
}

void stops_resume_if_kept(Tracee *tracee)
{
	if (tracee->state == TRACEE_KEPT_STOPPED)
		resume(tracee);
}

void stops_resume_from_world(Tracee *tracee)
{
	if (tracee->state == TRACEE_WORLD_STOPPED)
		resume(tracee);
}

static void keep_stopped(Tracee *tracee, TraceeState state)
{
	wait_consume_stop(tracee->tid);
	tracee_set_state(tracee, state);
}

/* Only a stop on the way to take signals leaves the registers free to be changed. From any other,
 * the interrupt brings the thread to such a stop before it runs any code of its own. */
static void stop_for_world(Tracee *tracee, const Stop *stop)
{
	if (stop->kind == STOP_INTERRUPT || stop->kind == STOP_JOB) {
		keep_stopped(tracee, TRACEE_WORLD_STOPPED);
	} else {
		tracee_interrupt(tracee);
		resume(tracee);
	}
}

static void warn_of_ended_linger(const Tracee *tracee, const Stop *stop, bool was_asked)
{
	Syscall call = kernel_registers_syscall(&stop->registers);

	if (call_was_lingering(tracee, &call) &&
	    (was_asked || (stop->signal && !procfs_signal_is_caught(tracee->tid, stop->signal))))
		tracee_set_warn(tracee->set, "Tracing may have ended the wait of a close early "
		                             "(SO_LINGER). The kernel still sends the socket's data.");
}

static void handle_stop(Tracee *tracee, Stop *stop)
{
	const TraceListener *listener = &tracee->set->listener;
	bool asked = tracee->state == TRACEE_INTERRUPTED;

	/* A thread stops within microseconds of our interrupt, unless it must wait for a CPU or finish
	 * a system call first. Then its stop counts only from when we saw it stop. */
	if (!asked || stop->seen_ns - tracee->stopped_since_ns > PROMPT_STOP)
		tracee->stopped_since_ns = stop->seen_ns;
	tracee->job_stopped = stop->kind == STOP_JOB;
	if (!tracee_read_registers(tracee->tid, &stop->registers)) {
		tracee_set_state(tracee, TRACEE_FREE); /* it was killed, and its exit follows */
		return;
	}
	tracee_set_state(tracee, TRACEE_STOPPED); /* any stop uses up a pending interrupt */
	tracee->process->is_32_bit |= !kernel_registers_are_native(&stop->registers);
	tracee->signal = stop->signal;
	restart_repair(tracee, stop, asked);
	if (tracee->state == TRACEE_FREE) /* an injected call has led it to another stop */
		return;

	leak_check_note_stop(tracee, stop);
	call_name_resumed(tracee, &stop->registers);
	bool keeps_stopped = listener->on_stop && listener->on_stop(listener->context, tracee, stop);
	tracee->thread_pointer = kernel_registers_thread_pointer(&stop->registers);
	if (tracee->process->is_world_stopped)
		stop_for_world(tracee, stop);
	else if (keeps_stopped && (stop->kind == STOP_INTERRUPT || stop->kind == STOP_SYSCALL ||
	                           stop->kind == STOP_EXIT))
		keep_stopped(tracee, TRACEE_KEPT_STOPPED);
	else
		resume(tracee);
	warn_of_ended_linger(tracee, stop, asked);
	TRACE_NOTIFY(tracee->set, on_after_stop, tracee, stop);
}

/* A launched command that suspends itself, as editors and shells do, expects its shell to see. */
static void watch_job_control(const Tracee *tracee, int stop_signal)
{
	const TraceTarget *target = &tracee->set->target;
	if (tracee->tid != target->pid || !target->launched)
		return;

	*target->suspended = stop_signal != 0 && stop_signal != SIGSTOP;
	if (*target->suspended)
		eventfd_write(target->wake_fd, 1);
}

static void handle_tracee(TraceeSet *set, const siginfo_t *info)
{
	pid_t tid = info->si_pid;
	if (info->si_code != CLD_TRAPPED) {
		lifecycle_exit(set, tid);
		return;
	}
	Stop stop = { .kind = decode(info->si_status), .seen_ns = clock_now() };
	Tracee *tracee = stop.kind == STOP_EXEC ? lifecycle_exec(set, tid) : tracee_find(set, tid);

	tracee = tracee ? tracee : lifecycle_adopt(set, tid);
	stop.signal = stop.kind == STOP_SIGNAL ? info->si_status : 0;
	if (tracee && faults_skip(tracee, stop.signal))
		stop.signal = 0;
	if (!tracee || faults_detach_crashing_init(tracee, stop.signal))
		return;
	if (stop.kind == STOP_SPAWN && set->target.reports_unwanted_forks)
		lifecycle_note_spawn(tracee);
	watch_job_control(tracee, stop.kind == STOP_JOB ? info->si_status & 0xff : 0);
	handle_stop(tracee, &stop);
}

static void handle(TraceeSet *set, const siginfo_t *info)
{
	if (!leak_check_handle(set, info))
		handle_tracee(set, info);
	leak_check_service(set);
}

bool stops_handle_thread(TraceeSet *set, pid_t tid)
{
	siginfo_t info;
	bool has_come = wait_peek(tid, &info) > 0;

	if (has_come)
		handle(set, &info);
	return has_come;
}

/* Handles the stops of the threads that we interrupted. Returns whether `tid` was among those. */
static bool handle_interrupted(TraceeSet *set, pid_t tid)
{
	GQueue *interrupted = &set->interrupted;
	bool found = false;

	for (guint left = interrupted->length; left > 0 && interrupted->head; left--) {
		GList *link = g_queue_pop_head_link(interrupted);
		pid_t next = ((const Tracee *)link->data)->tid;

		g_queue_push_tail_link(interrupted, link);
		found |= next == tid;
		stops_handle_thread(set, next);
	}
	return found;
}

void stops_scan(TraceeSet *set)
{
	int64_t began = clock_now(), before = began;
	siginfo_t info;
	int found = 0;

	/* A storm of signals must not keep us here past the next tick. */
	while (before - began < SCAN_LIMIT && (found = wait_peek(ANY_TRACEE, &info)) > 0) {
		handle(set, &info);
		before = clock_now();
	}
	int64_t now = clock_now();
	set->scan_wanted = found > 0;
	set->scan_allowed_ns =
	    now + MIN(now - before, (int64_t)set->all.length * SCAN_NS_PER_TRACEE) * SCAN_SHARE;
	if (found < 0 && errno == ECHILD)
		set->finished = true;
}

void stops_service(TraceeSet *set)
{
	struct signalfd_siginfo signalled;

	/* Pending SIGCHLDs merge into one, which names only the first of the threads. */
	if (read(set->signal_fd, &signalled, sizeof signalled) > 0) {
		set->scan_wanted = true;
		if (set->all.length <= QUICK_SCAN_TRACEES)
			set->scan_allowed_ns = 0;
		else if (!handle_interrupted(set, (pid_t)signalled.ssi_pid))
			stops_handle_thread(set, (pid_t)signalled.ssi_pid);
	}
	if (clock_now() >= stops_due_ns(set))
		stops_scan(set);
}

int64_t stops_due_ns(const TraceeSet *set)
{
	return set->scan_wanted ? set->scan_allowed_ns : NEVER;
}

void stops_await_new_tracees(TraceeSet *set, int64_t until_ns)
{
	/* Not those that are made meanwhile, which need never end. */
	g_autoptr(GArray) awaited = g_array_copy(set->unseen_children);

	for (lifecycle_keep_unseen(set, awaited); awaited->len > 0 && clock_now() < until_ns;
	     lifecycle_keep_unseen(set, awaited)) {
		tracee_set_await(set, clock_now() + MILLISECOND);
		stops_scan(set);
	}
}

static bool awaits_stop(const TraceeSet *set)
{
	ThreadStat stat;

	for (const GList *link = set->interrupted.head; link; link = link->next) {
		Tracee *tracee = link->data;
		if (!tracee->job_stopped &&
		    (!tracee->restart.is_shielded || restart_needs_last_stop(tracee)) &&
		    procfs_stat(&tracee->files, &stat) && stat.state != 'D' && stat.state != 'Z')
			return true;
	}
	return false;
}

void stops_drain(TraceeSet *set)
{
	int64_t end = clock_now() + DRAIN_LIMIT;

	set->draining = true;
	stops_resume_kept(set);
	for (const GList *link = set->all.head; link; link = link->next)
		if (restart_needs_last_stop(link->data))
			tracee_interrupt_at_once(link->data);
	stops_scan(set);
	while (awaits_stop(set) && clock_now() < end) {
		tracee_set_await(set, clock_now() + MILLISECOND);
		stops_scan(set);
	}
}
