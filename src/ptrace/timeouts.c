#include "ptrace/timeouts.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "arch/syscalls.h"
#include "os/memory.h"
#include "ptrace/descriptor.h"

#define WAKING_CPU (200 * MICROSECOND)
/* A shorter wait may be doubled. Sparing it would hide too much of a loop's work from samples. */
#define SPARED_WAIT_LEAST (10 * MILLISECOND)
#define VTIME_UNIT (100 * MILLISECOND)

enum {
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
		return DEADLINE_UNKNOWN;
	return timeout.tv_sec > TIMEOUT_MAX_S ? NEVER : clock_ns(timeout);
}

static int64_t socket_timeout(Descriptor *socket, int option)
{
	struct timeval timeout = { 0 };

	if (!descriptor_socket_option(socket, option, &timeout, sizeof timeout))
		return DEADLINE_UNKNOWN;
	if ((timeout.tv_sec == 0 && timeout.tv_usec == 0) || timeout.tv_sec > TIMEOUT_MAX_S)
		return NEVER;
	return timeout.tv_sec * SECOND + timeout.tv_usec * MICROSECOND;
}

static int64_t terminal_timeout(Descriptor *terminal)
{
	struct termios modes;
	bool timed = terminal->kind == DESCRIPTOR_TERMINAL &&
	             descriptor_terminal_modes(terminal, &modes) && !(modes.c_lflag & ICANON) &&
	             modes.c_cc[VMIN] == 0 && modes.c_cc[VTIME] > 0;

	return timed ? modes.c_cc[VTIME] * VTIME_UNIT : NEVER;
}

static int64_t descriptor_timeout(Tracee *tracee, uint64_t fd, bool receives)
{
	g_auto(Descriptor) descriptor = descriptor_of(tracee, fd);

	if (descriptor.kind == DESCRIPTOR_SOCKET)
		return socket_timeout(&descriptor, receives ? SO_RCVTIMEO : SO_SNDTIMEO);
	return receives ? terminal_timeout(&descriptor) : NEVER;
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

	if (remainder == request) /* made again, the call asks for just the rest */
		return NEVER;
	if (clock < 0 || clock == CLOCK_PROCESS_CPUTIME_ID)
		return DEADLINE_UNKNOWN;
	return timespec_timeout(tid, remainder ? remainder : request);
}

static int64_t uring_timeout(pid_t tid, uint64_t flags, uint64_t arguments)
{
	uint64_t address = 0;

	if (!(flags & URING_HAS_ARGUMENTS) || (flags & URING_ABSOLUTE_TIME))
		return NEVER;
	if ((flags & URING_REGISTERED_ARGUMENTS) ||
	    !memory_read_all(tid, arguments + URING_TIMEOUT_OFFSET, &address, sizeof address))
		return DEADLINE_UNKNOWN;
	return timespec_timeout(tid, address);
}

int64_t timeout_of(Tracee *tracee, const Syscall *call)
{
	const SyscallFacts *facts = syscall_facts(call->number);
	uint64_t argument = call->args[facts->timeout_arg];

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
	case TIMEOUT_SEND:
		return descriptor_timeout(tracee, argument, facts->timeout == TIMEOUT_RECEIVE);
	case TIMEOUT_SPLICE: {
		int64_t source_ns = descriptor_timeout(tracee, argument, true);
		return source_ns != NEVER ? source_ns
		                          : descriptor_timeout(tracee, call->args[facts->sink_arg], false);
	}
	case TIMEOUT_IO_URING:
		return uring_timeout(tracee->tid, call->args[3], argument);
	case TIMEOUT_NONE:
		break;
	}
	return NEVER;
}

/* Whether the thread has used hardly any CPU time since it was seen asleep. Sets `stats` if so. */
static bool has_hardly_run(Tracee *tracee, SchedStats *stats)
{
	return procfs_sched_stats(&tracee->files, stats) &&
	       stats->cpu_ns - tracee->sleep.stats.cpu_ns < WAKING_CPU;
}

static bool is_polled_call(const Tracee *tracee, const Syscall *call)
{
	return memcmp(&tracee->sleep.point.call, call, sizeof *call) == 0;
}

static bool may_need_repair(Tracee *tracee, const SyscallFacts *facts)
{
	return facts->on_stop != ON_STOP_RESUMES || tracee_may_have_seccomp(tracee);
}

static int64_t count_sleeps(const Tracee *tracee)
{
	return procfs_status_number(tracee->tid, "voluntary_ctxt_switches");
}

/* The count is too slow to read at each of a server's short waits. */
void timeout_note_lasting_wait(Tracee *tracee)
{
	Sleep *sleep = &tracee->sleep;
	const SyscallFacts *facts = syscall_facts(sleep->point.call.number);
	SchedStats stats;

	if (!sleep->known || sleep->sleeps != 0 || facts->timeout == TIMEOUT_NONE ||
	    tracee->restart.active || clock_now() - sleep->since_ns < SPARED_WAIT_LEAST)
		return;
	int64_t sleeps = may_need_repair(tracee, facts) ? count_sleeps(tracee) : -1;
	bool has_slept_on = sleeps > 0 && procfs_sched_stats(&tracee->files, &stats) &&
	                    stats.timeslices == sleep->stats.timeslices;

	sleep->sleeps = has_slept_on ? sleeps : -1;
}

/* For a stopped thread. The stop itself counts as one sleep, and took at least one timeslice. */
static bool has_not_slept_anew(const Tracee *tracee, const SchedStats *stats)
{
	const Sleep *sleep = &tracee->sleep;

	return stats->timeslices == sleep->stats.timeslices + 1 ||
	       (sleep->sleeps > 0 && count_sleeps(tracee) == sleep->sleeps + 1);
}

/* One for the whole process proves less: SIGCHLD, say, follows the end of a pipe that has woken it.
 */
static bool was_sent_ignored_signal(const Tracee *tracee)
{
	SignalActions actions = procfs_signal_actions(tracee->tid);

	return actions.due & actions.ignored;
}

/* A thread that was seen awake may have been entering a new call as we interrupted it. But that is
 * no likelier than for any other, if there is a signal to explain why it woke. */
bool timeout_is_polled_wait(Tracee *tracee, const Syscall *call)
{
	Sleep *sleep = &tracee->sleep;
	bool was_seen_awake = !sleep->known || sleep->may_be_over;
	SchedStats stats;

	if (sleep->point.call.number != call->number ||
	    (was_seen_awake && (sleep->sleeps <= 0 || !is_polled_call(tracee, call))))
		return false;
	bool has_stayed = has_hardly_run(tracee, &stats) && has_not_slept_anew(tracee, &stats);

	sleep->sleeps = has_stayed ? sleep->sleeps : -1;
	return has_stayed && (!was_seen_awake || tracee->signal || was_sent_ignored_signal(tracee));
}

bool timeout_resembles_polled_wait(Tracee *tracee, const Syscall *call)
{
	SchedStats stats;

	return is_polled_call(tracee, call) && has_hardly_run(tracee, &stats);
}

bool timeout_may_be_ending(Tracee *tracee)
{
	const Sleep *sleep = &tracee->sleep;
	const SyscallFacts *facts = syscall_facts(sleep->point.call.number);
	int64_t waited_ns = clock_now() - sleep->since_ns;
	SchedStats stats;

	if (!sleep->known || !facts->hides_expiry || tracee->restart.active ||
	    waited_ns < SPARED_WAIT_LEAST || !has_hardly_run(tracee, &stats) ||
	    !may_need_repair(tracee, facts))
		return false;
	int64_t timeout_ns = timeout_of(tracee, &sleep->point.call);

	/* The wait began some time before a poll found it. */
	return timeout_ns != DEADLINE_UNKNOWN && waited_ns >= timeout_ns / 2;
}

int64_t timeout_deadline(const Syscall *call, int64_t began_ns, int64_t timeout_ns)
{
	if (timeout_ns == NEVER || timeout_ns == DEADLINE_UNKNOWN)
		return timeout_ns;
	return (remainder_address(call) ? clock_now() : began_ns) + timeout_ns;
}

int timeout_result(Tracee *tracee, const Syscall *call)
{
	const SyscallFacts *facts = syscall_facts(call->number);
	if (facts->timeout != TIMEOUT_RECEIVE && call->number != SYS_connect)
		return facts->timeout_result;
	g_auto(Descriptor) descriptor = descriptor_of(tracee, call->args[0]);

	if (descriptor.kind == DESCRIPTOR_TERMINAL)
		return 0;
	/* A local connection does not go on by itself. */
	return call->number == SYS_connect &&
	               descriptor_socket_number(&descriptor, SO_DOMAIN) == AF_UNIX
	           ? -EAGAIN
	           : facts->timeout_result;
}
