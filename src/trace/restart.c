#include "trace/restart.h"

#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "arch/syscalls.h"
#include "module/memory.h"

#define WAKING_CPU (200 * MICROSECOND)

enum {
	SIBLINGS_MOST = 64,
	PENDING_MOST = 4,
	UNKNOWN = -1,
	TIMEOUT_MAX_S = 1 << 30,
	/* io_uring_enter's flags are argument 3; newer than some systems' headers. */
	URING_HAS_ARGUMENTS = 1 << 3,
	URING_ABSOLUTE_TIME = 1 << 5,
	URING_REGISTERED_ARGUMENTS = 1 << 6,
	URING_TIMEOUT_OFFSET = 16,
};

static int64_t timespec_timeout(pid_t tid, uint64_t address)
{
	struct timespec timeout;

	if (address == 0)
		return NEVER;
	if (!memory_read_all(tid, address, &timeout, sizeof timeout) || timeout.tv_sec < 0 ||
	    timeout.tv_nsec < 0 || timeout.tv_nsec >= SECOND)
		return UNKNOWN;
	return timeout.tv_sec > TIMEOUT_MAX_S ? NEVER : timeout.tv_sec * SECOND + timeout.tv_nsec;
}

static int64_t socket_timeout(pid_t pid, int target_fd, int option)
{
	struct timeval timeout = { 0 };
	socklen_t size = sizeof timeout;
	int process = (int)syscall(SYS_pidfd_open, pid, 0);
	if (process < 0)
		return UNKNOWN;
	int fd = (int)syscall(SYS_pidfd_getfd, process, target_fd, 0);
	close(process);
	if (fd < 0)
		return UNKNOWN;

	getsockopt(fd, SOL_SOCKET, option, &timeout, &size);
	close(fd);
	if ((timeout.tv_sec == 0 && timeout.tv_usec == 0) || timeout.tv_sec > TIMEOUT_MAX_S)
		return NEVER;
	return timeout.tv_sec * SECOND + timeout.tv_usec * MICROSECOND;
}

static int64_t uring_timeout(pid_t tid, uint64_t flags, uint64_t arguments)
{
	uint64_t address = 0;

	if (!(flags & URING_HAS_ARGUMENTS) || (flags & URING_ABSOLUTE_TIME))
		return NEVER;
	if ((flags & URING_REGISTERED_ARGUMENTS) ||
	    !memory_read_all(tid, arguments + URING_TIMEOUT_OFFSET, &address, sizeof address))
		return UNKNOWN;
	return timespec_timeout(tid, address);
}

static int64_t timeout_of(const Tracee *tracee, const Syscall *call)
{
	const SyscallFacts *facts = syscall_facts(call->number);
	uint64_t argument = call->args[facts->timeout_arg];
	int option = facts->timeout == TIMEOUT_SEND ? SO_SNDTIMEO : SO_RCVTIMEO;

	switch (facts->timeout) {
	case TIMEOUT_MILLISECONDS:
		return (int32_t)argument < 0 ? NEVER : (int32_t)argument * MILLISECOND;
	case TIMEOUT_TIMESPEC:
		return timespec_timeout(tracee->tid, argument);
	case TIMEOUT_RECEIVE:
	case TIMEOUT_SEND: {
		g_autofree char *name = procfs_fd_name(tracee->tid, (int)argument);
		if (name && !g_str_has_prefix(name, "socket:"))
			return NEVER;
		return socket_timeout(tracee->process->pid, (int)argument, option);
	}
	case TIMEOUT_IO_URING:
		return uring_timeout(tracee->tid, call->args[3], argument);
	case TIMEOUT_NONE:
		break;
	}
	return NEVER;
}

/* A time by which the wait had certainly begun, so that we never end it early. */
static int64_t wait_began(Tracee *tracee, const Syscall *call)
{
	/* A thread that a tick found running has left the wait that we knew, and begun another. */
	if (tracee->requested && !tracee->request.was_asleep)
		return clock_now();
	SchedStats stats;
	bool same_wait = tracee->asleep && tracee->sleep.call.number == call->number &&
	                 procfs_sched_stats(&tracee->files, &stats) &&
	                 stats.arrivals == tracee->asleep_stats.arrivals + 1 &&
	                 stats.cpu_ns - tracee->asleep_stats.cpu_ns < WAKING_CPU;

	return same_wait ? tracee->asleep_since_ns : clock_now();
}

static void set_result(const Tracee *tracee, KernelRegisters *registers, int result)
{
	kernel_registers_set_result(registers, result);
	ptrace(PTRACE_SETREGS, tracee->tid, NULL, registers);
}

void restart_forget(Session *session, Tracee *tracee)
{
	if (tracee->restart.active)
		g_ptr_array_remove_fast(session->restarts, tracee);
	tracee->restart.active = false;
}

static void begin(Session *session, Tracee *tracee, const Syscall *call)
{
	int64_t timeout = timeout_of(tracee, call);
	bool timed = timeout != NEVER && timeout != UNKNOWN;

	tracee->restart = (Restart){ true, timed ? wait_began(tracee, call) + timeout : timeout };
	if (timeout == NEVER)
		tracee->restart.active = false; /* with no timeout to keep, there is nothing to follow */
	else
		g_ptr_array_add(session->restarts, tracee);
}

void restart_repair(Session *session, Tracee *tracee, KernelRegisters *registers, int signal,
                    bool at_syscall_stop)
{
	Syscall call = kernel_registers_syscall(registers);
	const SyscallFacts *facts = syscall_facts(call.number);
	int64_t result = kernel_registers_result(registers);
	bool broken = result == -EINTR && facts->on_stop == ON_STOP_FAILS;
	const Restart *restart = &tracee->restart;

	if (!broken && !restart->active)
		return;
	if ((signal && procfs_signal_is_caught(tracee->tid, signal)) ||
	    (at_syscall_stop && !broken && result != -ENOSYS)) { /* ENOSYS marks a call's entry */
		restart_forget(session, tracee);
		return;
	}
	if (!broken)
		return;
	if (restart->active && restart->deadline_ns == UNKNOWN) {
		restart_forget(session, tracee); /* an EINTR is better than a wait without end */
		return;
	}
	if (!restart->active)
		begin(session, tracee, &call);
	if (restart->deadline_ns != UNKNOWN && clock_now() >= restart->deadline_ns) {
		set_result(tracee, registers, facts->timeout_result);
		restart_forget(session, tracee);
	} else {
		set_result(tracee, registers, RESULT_RESTART_UNLESS_HANDLED);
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

void restart_guard_siblings(const Tracee *tracee, int signal)
{
	const GQueue *siblings = &tracee->process->tracees;
	int looks = 0;
	SleepPoint point;
	if (siblings->length < 2 || !takes_shared_signal(tracee->tid, signal))
		return;

	for (const GList *link = siblings->head; link && looks < SIBLINGS_MOST; link = link->next) {
		Tracee *sibling = link->data;
		if (sibling == tracee || !sibling->asleep || sibling->restart.active ||
		    syscall_facts(sibling->sleep.call.number)->on_stop != ON_STOP_FAILS)
			continue;
		looks++;
		if (procfs_sight(&sibling->files, &point) == SEEN_RUNNABLE)
			tracee_interrupt(sibling);
	}
}

int64_t restart_service(Session *session, int64_t now_ns)
{
	int64_t next_ns = NEVER;

	for (guint i = 0; i < session->restarts->len; i++) {
		Tracee *tracee = g_ptr_array_index(session->restarts, i);
		int64_t deadline = tracee->restart.deadline_ns;
		if (deadline > now_ns)
			next_ns = MIN(next_ns, deadline);
		else if (deadline != UNKNOWN && !tracee->group_stopped)
			tracee_interrupt(tracee);
	}
	return next_ns;
}
