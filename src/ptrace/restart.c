#include "ptrace/restart.h"

#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>

#include "arch/syscalls.h"
#include "ptrace/timeouts.h"

enum { SIBLINGS_MOST = 64, PENDING_MOST = 4 };

static void set_result(const Tracee *tracee, KernelRegisters *registers, int result)
{
	kernel_registers_set_result(registers, result);
	ptrace(PTRACE_SETREGS, tracee->tid, NULL, registers);
}

static void forget(Tracee *tracee)
{
	if (tracee->restart.active)
		g_ptr_array_remove_fast(tracee->set->restarts, tracee);
	tracee->restart.active = false;
}

static void begin(Tracee *tracee, const Syscall *call)
{
	int64_t deadline_ns = timeout_deadline(tracee, call);

	/* With no timeout to keep, there is nothing to follow. */
	tracee->restart = (Restart){ .active = deadline_ns != NEVER, .deadline_ns = deadline_ns };
	if (tracee->restart.active)
		g_ptr_array_add(tracee->set->restarts, tracee);
}

/* Whether the thread would notice if the kernel went on from this result by itself. */
static bool is_broken(Tracee *tracee, const Syscall *call, int64_t result)
{
	switch (result) {
	case -EINTR:
		return syscall_facts(call->number)->on_stop == ON_STOP_FAILS;
	case RESULT_RESTART:
		return timeout_is_terminals(tracee, call);
	case RESULT_RESUME:
		return call->number >= 0 && !syscall_is_resumption(call->number) &&
		       tracee_is_sandboxed(tracee);
	default:
		return false;
	}
}

void restart_repair(Tracee *tracee, KernelRegisters *registers, int signal, bool at_syscall_stop)
{
	Syscall call = kernel_registers_syscall(registers);
	int64_t result = kernel_registers_result(registers);
	bool broken = is_broken(tracee, &call, result);
	const Restart *restart = &tracee->restart;

	if (!broken && !restart->active)
		return;
	if ((signal && procfs_signal_is_caught(tracee->tid, signal)) ||
	    (at_syscall_stop && !broken && result != -ENOSYS)) { /* ENOSYS marks a call's entry */
		forget(tracee);
		return;
	}
	if (at_syscall_stop && result == -ENOSYS)
		tracee->restart.is_outside = false;
	if (!broken)
		return;
	if (restart->active && restart->deadline_ns == DEADLINE_UNKNOWN) {
		set_result(tracee, registers, -EINTR); /* better than a wait without end */
		forget(tracee);
		return;
	}
	if (!restart->active)
		begin(tracee, &call);
	if (restart->deadline_ns != DEADLINE_UNKNOWN && clock_now() >= restart->deadline_ns) {
		/* A terminal's read returns 0 where a socket's fails. */
		set_result(tracee, registers,
		           result == RESULT_RESTART ? 0 : syscall_facts(call.number)->timeout_result);
		forget(tracee);
	} else {
		set_result(tracee, registers, RESULT_RESTART_UNLESS_HANDLED);
		tracee->restart.is_outside = true;
	}
}

/* Of the signals sent to a whole process, those that programs commonly ignore. */
static bool may_be_ignored(const siginfo_t *info)
{
	int number = info->si_signo;

	return info->si_code != SI_TKILL &&
	       (number == SIGCHLD || number == SIGWINCH || number == SIGURG || number == SIGCONT ||
	        number == SIGHUP || number == SIGINT || number == SIGUSR1 || number == SIGUSR2);
}

static bool takes_shared_signal(pid_t tid, int signal)
{
	struct __ptrace_peeksiginfo_args which = { 0, PTRACE_PEEKSIGINFO_SHARED, PENDING_MOST };
	siginfo_t pending[PENDING_MOST];
	uint64_t blocked = 0;

	if (signal && ptrace(PTRACE_GETSIGINFO, tid, NULL, pending) == 0 && may_be_ignored(pending))
		return true;
	for (long i = ptrace(PTRACE_PEEKSIGINFO, tid, &which, pending); i-- > 0;)
		if (may_be_ignored(&pending[i]) &&
		    ptrace(PTRACE_GETSIGMASK, tid, sizeof blocked, &blocked) == 0 &&
		    !(blocked >> (pending[i].si_signo - 1) & 1))
			return true;
	return false;
}

/* By the last wait that it was seen in. It may well be back there, unseen. */
static bool is_fragile(const Tracee *tracee)
{
	const Syscall *call = &tracee->sleep.point.call;

	return tracee->sleep.since_ns != 0 && !tracee->restart.active &&
	       (syscall_facts(call->number)->on_stop == ON_STOP_FAILS ||
	        syscall_needs_resumption(call));
}

/* Among few threads this is quicker to tell than whether a signal is pending. */
static bool may_have_fragile_sibling(const Tracee *tracee)
{
	const GQueue *siblings = &tracee->process->tracees;
	if (siblings->length > SIBLINGS_MOST)
		return true;

	for (const GList *link = siblings->head; link; link = link->next)
		if (link->data != tracee && is_fragile(link->data))
			return true;
	return false;
}

void restart_guard_siblings(const Tracee *tracee, int signal)
{
	const GQueue *siblings = &tracee->process->tracees;
	int looks = 0;
	SleepPoint point;
	if (!may_have_fragile_sibling(tracee) || !takes_shared_signal(tracee->tid, signal))
		return;

	for (const GList *link = siblings->head; link && looks < SIBLINGS_MOST; link = link->next) {
		Tracee *sibling = link->data;
		bool fails = syscall_facts(sibling->sleep.point.call.number)->on_stop == ON_STOP_FAILS;
		if (sibling == tracee || !is_fragile(sibling))
			continue;
		looks++;
		if (procfs_sight(&sibling->files, &point) == SEEN_RUNNABLE &&
		    (fails || tracee_is_sandboxed(sibling)))
			tracee_interrupt(sibling);
	}
}

int64_t restart_service(const TraceeSet *set, int64_t now_ns)
{
	int64_t next_ns = NEVER;

	for (guint i = 0; i < set->restarts->len; i++) {
		Tracee *tracee = g_ptr_array_index(set->restarts, i);
		int64_t deadline = tracee->restart.deadline_ns;
		if (deadline > now_ns)
			next_ns = MIN(next_ns, deadline);
		else if (deadline != DEADLINE_UNKNOWN && !tracee->job_stopped &&
		         !tracee->restart.is_outside)
			tracee_interrupt(tracee);
	}
	return next_ns;
}
