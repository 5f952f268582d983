#include "ptrace/calls.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/syscall.h>

#include "arch/code_patterns.h"
#include "arch/syscalls.h"
#include "os/memory.h"
#include "ptrace/descriptor.h"
#include "ptrace/transfer.h"

char *call_object(pid_t tid, const Syscall *call)
{
	WaitObject object = syscall_facts(call->number)->object;

	if (object == OBJECT_FUTEX)
		return g_strdup_printf("0x%" PRIx64, call->args[0]);
	return object == OBJECT_FD ? procfs_fd_name(tid, (int)call->args[0]) : NULL;
}

bool call_survives_stop(const Syscall *call, const char *object)
{
	const SyscallFacts *facts = syscall_facts(call->number);

	/* A reader of a pipe or an eventfd has no timeout, and sleeps only while it has nothing. */
	if (facts->timeout == TIMEOUT_RECEIVE && object)
		return g_str_has_prefix(object, "pipe:") || g_str_has_prefix(object, "anon_inode:[");
	return facts->on_stop == ON_STOP_RESUMES;
}

bool call_was_waiting(const Syscall *call, int64_t result)
{
	return call->number >= 0 && syscall_was_broken_off(result);
}

bool call_only_waits(Tracee *tracee, const Syscall *call)
{
	if (!syscall_depends_on_descriptor(call->number))
		return syscall_facts(call->number)->on_stop != ON_STOP_UNKNOWN;
	DescriptorKind kind = descriptor_of(tracee, call->args[0]).kind;

	return kind == DESCRIPTOR_SOCKET || kind == DESCRIPTOR_PIPE || kind == DESCRIPTOR_TERMINAL;
}

bool call_must_stay_asleep(Tracee *tracee, const Syscall *call)
{
	g_autofree char *object = call_object(tracee->tid, call);
	ThreadStat stat;

	if (tracee->restart.is_shielded ||
	    (syscall_needs_resumption(call) && tracee_may_have_seccomp(tracee)))
		return true;
	if (call->number < 0 || call_survives_stop(call, object))
		return false;
	return transfer_may_be_partial(call) ||
	       (!call_only_waits(tracee, call) &&
	        !(procfs_stat(&tracee->files, &stat) && stat.state == 'D'));
}

Breakage call_breakage(Tracee *tracee, const Syscall *call, int64_t result)
{
	const SyscallFacts *facts = syscall_facts(call->number);

	if (result == RESULT_RESUME)
		return !syscall_is_resumption(call->number) && tracee_may_have_seccomp(tracee)
		           ? BREAKAGE_CHEAP
		           : BREAKAGE_NONE;
	if (syscall_gave_up(call, result))
		return BREAKAGE_COSTLY;
	if (!syscall_was_broken_off(result) || result == RESULT_RESTART_ALWAYS || facts->is_final ||
	    facts->on_stop == ON_STOP_RESUMES)
		return BREAKAGE_NONE;
	/* A call that the kernel offers to start again, and that was asleep, has merely waited. */
	if (result == -EINTR || (facts->on_stop == ON_STOP_UNKNOWN && !tracee->sleep.known))
		return call_only_waits(tracee, call) ? BREAKAGE_CHEAP : BREAKAGE_COSTLY;
	/* The kernel starts these again by itself, with their whole timeout. A socket that has one
	 * fails with EINTR instead. */
	if (facts->timeout == TIMEOUT_TIMESPEC)
		return BREAKAGE_CHEAP;
	if (result == RESULT_RESTART && facts->timeout == TIMEOUT_RECEIVE &&
	    descriptor_of(tracee, call->args[0]).kind == DESCRIPTOR_TERMINAL)
		return BREAKAGE_CHEAP;
	return BREAKAGE_NONE;
}

/* The number of the call that restart_syscall resumes. The registers hold only its arguments. */
static int64_t find_resumed(Tracee *tracee, const SleepPoint *point)
{
	ResumedCall *resumed = &tracee->resumed;
	uint8_t bytes[NUMBERED_SYSCALL_BYTES];
	int64_t number = -1;

	if (resumed->pc == point->pc && resumed->sp == point->sp)
		return resumed->number;
	if (memory_read_all(tracee->tid, point->pc - sizeof bytes, bytes, sizeof bytes))
		number = code_ending_syscall(&(Code){ bytes, sizeof bytes, point->pc - sizeof bytes });
	if (number < 0) {
		g_autofree char *function = procfs_wait_function(tracee->tid);
		number = function ? syscall_resumed_in(function, &point->call) : -1;
	}
	if (number < 0)
		return point->call.number;
	*resumed = (ResumedCall){ point->pc, point->sp, number };
	return number;
}

ThreadPoll call_poll_thread(Tracee *tracee, SleepPoint *point)
{
	ThreadPoll state = procfs_poll_thread(&tracee->files, point);

	if (state != POLLED_ASLEEP)
		return state;
	finish_view_sleeper(tracee->tid, point);
	if (syscall_is_resumption(point->call.number))
		point->call.number = find_resumed(tracee, point);
	return state;
}

void call_name_resumed(Tracee *tracee, KernelRegisters *registers)
{
	SleepPoint point = { kernel_registers_syscall(registers), kernel_registers_sp(registers),
		                 kernel_registers_pc(registers) };

	if (syscall_is_resumption(point.call.number))
		kernel_registers_set_call_number(registers, find_resumed(tracee, &point));
	else if (point.call.number >= 0 && kernel_registers_result(registers) == RESULT_RESUME)
		tracee->resumed = (ResumedCall){ point.pc, point.sp, point.call.number };
}

bool call_was_lingering(const Tracee *tracee, const Syscall *call)
{
	const Syscall *waited = &tracee->sleep.point.call;

	return call->number == SYS_close && tracee->sleep.known && waited->number == SYS_close &&
	       waited->args[0] == call->args[0];
}
