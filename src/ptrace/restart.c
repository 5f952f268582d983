#include "ptrace/restart.h"

#include <signal.h>
#include <sys/ptrace.h>

#include "arch/syscalls.h"
#include "ptrace/calls.h"
#include "ptrace/descriptor.h"
#include "ptrace/ignored_signals.h"
#include "ptrace/timeouts.h"
#include "ptrace/transfer.h"

/* A call that a stop may have broken off. */
typedef struct {
	Tracee *tracee;
	Stop *stop;
	Syscall call;
	int64_t result;
	bool was_asked;      /* the stop has used up an interrupt */
	bool is_polled_wait; /* it is the wait in Tracee.sleep */
} BrokenCall;

static void end(Tracee *tracee)
{
	if (tracee->restart.active)
		g_ptr_array_remove_fast(tracee->set->restarts, tracee);
	tracee->restart = (Restart){ 0 };
	tracee->comes_from_polled_wait &= tracee->state != TRACEE_STOPPED;
	ignored_signals_unblock(tracee);
}

static bool is_timed(const Restart *restart)
{
	return restart->active && restart->deadline_ns != DEADLINE_UNKNOWN &&
	       restart->deadline_ns != NEVER;
}

static int64_t time_awake_ns(Tracee *tracee)
{
	SchedStats stats = { 0 };

	procfs_sched_stats(&tracee->files, &stats);
	return stats.cpu_ns + stats.queued_ns;
}

/* Starts to follow the call, unless it has no timeout to keep and needs no shielding. */
static void begin(const BrokenCall *broken, int64_t entered_ns, bool is_costly)
{
	Tracee *tracee = broken->tracee;
	Restart *restart = &tracee->restart;
	int64_t began_ns = entered_ns != 0          ? entered_ns
	                   : broken->is_polled_wait ? tracee->sleep.since_ns
	                                            : clock_now();

	restart->timeout_ns = timeout_of(tracee, &broken->call);
	restart->deadline_ns = timeout_deadline(&broken->call, began_ns, restart->timeout_ns);
	restart->is_shielded = is_costly || restart->deadline_ns == DEADLINE_UNKNOWN;
	restart->active = restart->is_shielded || restart->deadline_ns != NEVER;
	restart->count = MAX(broken->result, 0);
	restart->awake_ns = is_timed(restart) ? time_awake_ns(tracee) : 0;
	if (restart->active)
		g_ptr_array_add(tracee->set->restarts, tracee);
}

static bool time_is_up(const Restart *restart)
{
	return is_timed(restart) && clock_now() >= restart->deadline_ns;
}

static void set_result(const BrokenCall *broken, int result)
{
	kernel_registers_set_result(&broken->stop->registers, result);
	tracee_write_registers(broken->tracee->tid, &broken->stop->registers);
}

/* The kernel acts on a restarting result only on its way to take signals. From the exit of a call
 * it goes that way only while it believes that a signal is pending. */
static void start_again(const BrokenCall *broken)
{
	if (broken->stop->kind == STOP_SYSCALL &&
	    (!broken->was_asked || syscall_facts(broken->call.number)->takes_signals))
		ptrace(PTRACE_INTERRUPT, broken->tracee->tid, NULL, NULL);
	set_result(broken, RESULT_RESTART_UNLESS_HANDLED);
}

/* A socket's timeout counts only the time that a transfer sleeps. */
static void credit_progress(Tracee *tracee, int64_t count, bool renews_timeout)
{
	Restart *restart = &tracee->restart;
	if (!is_timed(restart) || count <= restart->count)
		return;
	int64_t awake_ns = time_awake_ns(tracee);

	restart->deadline_ns = renews_timeout ? clock_now() + restart->timeout_ns
	                                      : restart->deadline_ns + awake_ns - restart->awake_ns;
	restart->count = count;
	restart->awake_ns = awake_ns;
}

/* Accepts a short count. Clearing the call's number keeps another stop, on the thread's way back to
 * its program, from finding that count anew. */
static void let_stand(const BrokenCall *broken)
{
	KernelRegisters registers = broken->stop->registers;

	kernel_registers_set_call_number(&registers, -1);
	tracee_write_registers(broken->tracee->tid, &registers);
}

/* A thread that is followed stops at the exit of every call, and most short counts are so by
 * nature. If one of the program's signals has cut this call, that signal's stop is yet to come. */
static bool may_have_been_cut(const BrokenCall *broken)
{
	Tracee *tracee = broken->tracee;
	if (broken->stop->kind != STOP_SYSCALL || broken->was_asked || tracee->restart.active)
		return true;
	if (!ignored_signals_may_have_woken(tracee))
		return false;
	int64_t timeout_ns = timeout_of(tracee, &broken->call);

	return timeout_ns == DEADLINE_UNKNOWN || clock_now() - tracee->entered_ns < timeout_ns;
}

/* The original call held its file open, but the finisher has only the descriptor's number, which
 * another thread may reuse. A thread that has hardly run since its last poll is still in the polled
 * call, if it was a signal that woke the thread. */
static bool has_lost_descriptor(const BrokenCall *broken)
{
	Tracee *tracee = broken->tracee;
	if (tracee->sleep.object == 0 ||
	    !(broken->is_polled_wait || (timeout_resembles_polled_wait(tracee, &broken->call) &&
	                                 (broken->stop->signal || ignored_signals_have_come(tracee)))))
		return false;
	g_autofree char *object = call_object(tracee->tid, &broken->call);

	return !object || g_str_hash(object) != tracee->sleep.object;
}

/* Returns whether the call goes on, as repeat_call() does. */
static bool finish_transfer(const BrokenCall *broken)
{
	Tracee *tracee = broken->tracee;
	Remainder remainder;
	TransferVerdict verdict = transfer_plan(tracee, &broken->stop->registers, &remainder);

	if (verdict == TRANSFER_WHOLE || !may_have_been_cut(broken))
		return false;
	if (has_lost_descriptor(broken))
		verdict = TRANSFER_STUCK;
	if (!tracee->restart.active) /* it has not slept for all the time since its entry */
		begin(broken, 0,
		      verdict == TRANSFER_REPEATABLE ||
		          (broken->stop->signal && !call_only_waits(tracee, &broken->call)));
	if (tracee->state != TRACEE_STOPPED)
		return false;
	credit_progress(tracee, broken->result, remainder.renews_timeout);
	if (time_is_up(&tracee->restart)) {
		let_stand(broken);
		return false;
	}
	if (verdict == TRANSFER_REPEATABLE) {
		start_again(broken);
		return true;
	}
	finish_plan_set_deadline(&remainder.plan, tracee->restart.deadline_ns);
	if (verdict == TRANSFER_PLANNED &&
	    finish_begin(tracee, &remainder.plan, &broken->stop->registers))
		return true;
	tracee->set->counters.short_transfers++;
	let_stand(broken);
	return false;
}

static bool repeat_call(const BrokenCall *broken, Breakage breakage)
{
	Tracee *tracee = broken->tracee;

	if (!tracee->restart.active)
		begin(broken, tracee->entered_ns, breakage == BREAKAGE_COSTLY);
	bool has_expired = time_is_up(&tracee->restart);
	int result = has_expired ? timeout_result(tracee, &broken->call) : 0;

	if (tracee->state != TRACEE_STOPPED)
		return false;
	if (has_expired)
		set_result(broken, result);
	else if (broken->result != RESULT_RESTART) /* which SA_RESTART keeps from becoming EINTR */
		start_again(broken);
	return !has_expired;
}

/* If a signal has ended a shielded call, the stop for that signal is yet to come. */
static bool has_ended_undisturbed(const Tracee *tracee, const Stop *stop)
{
	return stop->kind == STOP_SYSCALL && tracee->restart.is_shielded &&
	       !tracee->restart.is_interrupted;
}

/* A socket raises SIGPIPE only for a call that has sent nothing. A step of the finisher can be such
 * a call, where the original, having sent some, would have raised none. */
static bool is_finishers_signal(Tracee *tracee, const Stop *stop, const FinishView *view)
{
	Syscall call = kernel_registers_syscall(&view->registers);

	return stop->signal == SIGPIPE && view->got_broken_pipe &&
	       descriptor_of(tracee, call.args[syscall_facts(call.number)->sink_arg]).kind ==
	           DESCRIPTOR_SOCKET;
}

/* Takes the thread out of the finisher, if it is in there and a new decision is due. Returns false
 * if it is left to go on there. */
static bool leave_finisher(Tracee *tracee, Stop *stop, bool was_asked, bool *was_finishing)
{
	FinishView view;

	*was_finishing = finish_view(tracee->tid, &stop->registers, &view);
	if (!*was_finishing)
		return true;
	if (is_finishers_signal(tracee, stop, &view))
		stop->signal = tracee->signal = 0;
	stop->registers = view.registers;
	/* A handler must find the program's own PC, to throw or to cancel the thread. */
	if (stop->signal && procfs_signal_is_caught(tracee->tid, stop->signal)) {
		finish_undo(tracee->tid, &view);
		return true;
	}
	if (stop->kind == STOP_SYSCALL && view.progress == FINISHER_GOES_ON)
		return false;
	/* A wait for completions that is broken off can look like one that went well. */
	if (view.progress == FINISHER_OVER ||
	    (stop->kind == STOP_SYSCALL && view.progress == FINISHER_DONE && !was_asked) ||
	    has_ended_undisturbed(tracee, stop)) {
		end(tracee);
		return false;
	}
	finish_undo(tracee->tid, &view);
	return true;
}

/* Returns whether the call goes on. */
static bool repair_call(Tracee *tracee, Stop *stop, bool was_asked)
{
	BrokenCall broken = { tracee, stop, kernel_registers_syscall(&stop->registers),
		                  kernel_registers_result(&stop->registers), .was_asked = was_asked };
	if (broken.call.number < 0)
		return false;

	/* Decided first: an injected call makes the thread run, and may lead it to another stop. */
	broken.is_polled_wait =
	    tracee->comes_from_polled_wait || timeout_is_polled_wait(tracee, &broken.call);
	Breakage breakage = call_breakage(tracee, &broken.call, broken.result);
	bool goes_on =
	    breakage != BREAKAGE_NONE ? repeat_call(&broken, breakage) : finish_transfer(&broken);

	tracee->comes_from_polled_wait = broken.is_polled_wait && tracee->state != TRACEE_STOPPED;
	return goes_on;
}

/* For a thread that is not in a call. */
static void repair(Tracee *tracee, Stop *stop, bool was_asked)
{
	Restart *restart = &tracee->restart;
	bool was_finishing = false, was_active = restart->active;

	if (restart->is_interrupted)
		ignored_signals_unblock(tracee);
	if (!leave_finisher(tracee, stop, was_asked, &was_finishing))
		return;
	if (!was_finishing && !was_active)
		tracee->answer_count = 0;
	restart->is_outside &= !was_finishing; /* else an earlier stop has repaired it */
	/* A handler ends a call as it does without us, and so does job control. */
	bool stands = (stop->signal && !ignored_signals_note(tracee, stop->signal)) ||
	              has_ended_undisturbed(tracee, stop) ||
	              (stop->kind == STOP_JOB && !was_finishing && !restart->is_outside);

	restart->is_interrupted = false;
	if (stands || !(restart->is_outside || repair_call(tracee, stop, was_asked))) {
		tracee->ignored.follows_wait &= stop->kind != STOP_SYSCALL;
		/* If an injected call has led the thread to another stop, the decision is made there. */
		if (tracee->state == TRACEE_STOPPED || !was_active)
			end(tracee);
		return;
	}
	restart->is_outside = restart->active;
	if (restart->is_shielded && stop->signal &&
	    !syscall_facts(kernel_registers_syscall(&stop->registers).number)->passes_mask_on)
		ignored_signals_block_if_repeated(tracee, stop->signal,
		                                  kernel_registers_sp(&stop->registers));
}

static void note_entry(Tracee *tracee, Stop *stop)
{
	FinishView view;

	tracee->restart.is_outside = false;
	tracee->entered_ns = stop->seen_ns;
	if (!tracee->restart.active)
		ignored_signals_note_call(tracee, stop->seen_ns);
	if (finish_view(tracee->tid, &stop->registers, &view))
		stop->registers = view.registers;
}

void restart_repair(Tracee *tracee, Stop *stop, bool was_asked)
{
	bool was_in_call = tracee->is_in_call;

	/* The other stops come in the midst of a call. */
	tracee->is_in_call =
	    stop->kind == STOP_SYSCALL
	        ? !was_in_call
	        : stop->kind != STOP_SIGNAL && stop->kind != STOP_INTERRUPT && stop->kind != STOP_JOB;
	if (stop->kind == STOP_SYSCALL && tracee->is_in_call)
		note_entry(tracee, stop);
	if (tracee->is_in_call)
		return;
	repair(tracee, stop, was_asked);
	tracee->entered_ns = 0;
	if (tracee->set->draining || tracee->process->is_leak_checked)
		end(tracee);
}

bool restart_follows(Tracee *tracee)
{
	return !tracee->set->draining && !tracee->process->is_leak_checked &&
	       (tracee->restart.active || tracee->entered_ns != 0 ||
	        tracee->process->loading_calls > 0 || ignored_signals_follow_calls(tracee));
}

int64_t restart_service(const TraceeSet *set, int64_t now_ns)
{
	int64_t next_ns = NEVER;

	for (guint i = 0; i < set->restarts->len; i++) {
		Tracee *tracee = g_ptr_array_index(set->restarts, i);
		int64_t deadline = tracee->restart.deadline_ns;

		next_ns = MIN(next_ns, ignored_signals_check_blocked(tracee, now_ns));
		if (deadline > now_ns)
			next_ns = MIN(next_ns, deadline);
		else if (deadline != DEADLINE_UNKNOWN && !tracee->job_stopped &&
		         !tracee->restart.is_outside)
			tracee_interrupt(tracee);
	}
	return next_ns;
}

/* Detached at a call's entry, a thread is woken as if by a signal, and the call is broken off. */
bool restart_needs_last_stop(const Tracee *tracee)
{
	return (tracee->is_followed && !tracee->is_in_call) || tracee->ignored.blocked != 0 ||
	       ignored_signals_keep_coming(tracee);
}
