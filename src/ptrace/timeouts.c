#include "ptrace/timeouts.h"

#include <linux/futex.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <termios.h>
#include <unistd.h>

#include "arch/syscalls.h"
#include "module/memory.h"

#define WAKING_CPU (200 * MICROSECOND)
#define VTIME_UNIT (100 * MILLISECOND)

enum {
	UNKNOWN = DEADLINE_UNKNOWN,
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
	int fd = procfs_borrow_fd(pid, target_fd);
	if (fd < 0)
		return UNKNOWN;

	getsockopt(fd, SOL_SOCKET, option, &timeout, &size);
	close(fd);
	if ((timeout.tv_sec == 0 && timeout.tv_usec == 0) || timeout.tv_sec > TIMEOUT_MAX_S)
		return NEVER;
	return timeout.tv_sec * SECOND + timeout.tv_usec * MICROSECOND;
}

static int64_t terminal_timeout(const Tracee *tracee, int target_fd)
{
	g_autofree char *name = procfs_fd_name(tracee->tid, target_fd);
	struct termios modes;
	if (!name ||
	    !(g_str_has_prefix(name, "/dev/tty") || g_str_has_prefix(name, "/dev/pts/") ||
	      g_str_equal(name, "/dev/console")) ||
	    g_str_has_suffix(name, "ptmx"))
		return NEVER;
	int fd = procfs_borrow_fd(tracee->process->pid, target_fd);
	if (fd < 0)
		return NEVER;
	bool timed = tcgetattr(fd, &modes) == 0 && !(modes.c_lflag & ICANON) && modes.c_cc[VMIN] == 0 &&
	             modes.c_cc[VTIME] > 0;

	close(fd);
	return timed ? modes.c_cc[VTIME] * VTIME_UNIT : NEVER;
}

/* Where the kernel has written what is left of a sleep, or 0. */
static uint64_t remainder_address(const Syscall *call)
{
	const SyscallFacts *facts = syscall_facts(call->number);

	return facts->timeout == TIMEOUT_SLEEP ? call->args[facts->timeout_arg + 1] : 0;
}

static int64_t sleep_timeout(pid_t tid, const Syscall *call, uint64_t request)
{
	uint64_t remainder = remainder_address(call);
	clockid_t clock =
	    call->number == SYS_clock_nanosleep ? (clockid_t)call->args[0] : CLOCK_MONOTONIC;

	if (remainder == request) /* so made again, it asks for just the rest */
		return NEVER;
	if (clock < 0 || clock == CLOCK_PROCESS_CPUTIME_ID)
		return UNKNOWN;
	return timespec_timeout(tid, remainder ? remainder : request);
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

int64_t timeout_of(const Tracee *tracee, const Syscall *call)
{
	const SyscallFacts *facts = syscall_facts(call->number);
	uint64_t argument = call->args[facts->timeout_arg];
	int option = facts->timeout == TIMEOUT_SEND ? SO_SNDTIMEO : SO_RCVTIMEO;

	switch (facts->timeout) {
	case TIMEOUT_MILLISECONDS:
		return (int32_t)argument < 0 ? NEVER : (int32_t)argument * MILLISECOND;
	case TIMEOUT_TIMESPEC:
		return timespec_timeout(tracee->tid, argument);
	case TIMEOUT_SLEEP:
		return sleep_timeout(tracee->tid, call, argument);
	case TIMEOUT_FUTEX:
		return ((int)call->args[1] & FUTEX_CMD_MASK) == FUTEX_WAIT
		           ? timespec_timeout(tracee->tid, argument)
		           : NEVER;
	case TIMEOUT_RECEIVE:
	case TIMEOUT_SEND: {
		g_autofree char *name = procfs_fd_name(tracee->tid, (int)argument);
		if (name && !g_str_has_prefix(name, "socket:"))
			return facts->timeout == TIMEOUT_RECEIVE ? terminal_timeout(tracee, (int)argument)
			                                         : NEVER;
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
	const Sleep *sleep = &tracee->sleep;
	SchedStats stats;
	bool same_wait = sleep->known && sleep->point.call.number == call->number &&
	                 procfs_sched_stats(&tracee->files, &stats) &&
	                 stats.arrivals == sleep->stats.arrivals + 1 &&
	                 stats.cpu_ns - sleep->stats.cpu_ns < WAKING_CPU;

	return same_wait ? sleep->since_ns : clock_now();
}

int64_t timeout_deadline(Tracee *tracee, const Syscall *call)
{
	int64_t timeout = timeout_of(tracee, call);

	if (timeout == NEVER || timeout == UNKNOWN)
		return timeout;
	return (remainder_address(call) ? clock_now() : wait_began(tracee, call)) + timeout;
}

bool timeout_is_terminals(const Tracee *tracee, const Syscall *call)
{
	return syscall_facts(call->number)->timeout == TIMEOUT_RECEIVE &&
	       terminal_timeout(tracee, (int)call->args[0]) != NEVER;
}
