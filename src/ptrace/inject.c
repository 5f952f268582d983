#include "ptrace/inject.h"

#include <sys/ptrace.h>
#include <unistd.h>

#include "arch/stubs.h"
#include "ptrace/code_cave.h"
#include "ptrace/wait.h"

#define STOP_TIMEOUT (30 * SECOND)

enum { GONE = -1 };

/* Resumes the thread, and returns the status of its next stop, without consuming that status. */
static int run_to_stop(Tracee *tracee, enum __ptrace_request how)
{
	int64_t end_ns = clock_now() + STOP_TIMEOUT;
	ThreadStat stat;

	if (ptrace(how, tracee->tid, NULL, GINT_TO_POINTER(tracee->signal)) != 0)
		return GONE;
	tracee->signal = 0;
	for (int round = 0; clock_now() < end_ns; round++) {
		siginfo_t info;
		if (wait_peek(tracee->tid, &info) < 0)
			return GONE;
		if (info.si_pid != 0 && info.si_status >> 8 == PTRACE_EVENT_STOP)
			tracee->job_stopped = (info.si_status & 0xff) != SIGTRAP;
		if (info.si_pid != 0)
			return info.si_code == CLD_TRAPPED ? info.si_status : GONE;
		/* A leader's death is not reported while its other threads wait to be reaped. */
		if (round > 1 && (!procfs_stat(&tracee->files, &stat) || stat.state == 'Z'))
			return GONE;
		tracee_set_await(tracee->set, clock_now() + MILLISECOND);
	}
	return GONE;
}

/* The thread ends in a stop on its way to take signals, which is where the kernel restarts the call
 * that it may have been in. */
static InjectOutcome run_call(Tracee *tracee, int64_t *result)
{
	KernelRegisters registers;
	int status = 0;

	do
		status = run_to_stop(tracee, PTRACE_SYSCALL);
	while (status != GONE && status >> 8 == PTRACE_EVENT_STOP);
	if (status != SYSCALL_STOP_SIGNAL)
		return status == GONE ? INJECT_FAILED : INJECT_DEFERRED;
	if (run_to_stop(tracee, PTRACE_SYSCALL) != SYSCALL_STOP_SIGNAL ||
	    !tracee_read_registers(tracee->tid, &registers) ||
	    ptrace(PTRACE_INTERRUPT, tracee->tid, NULL, NULL) != 0 ||
	    run_to_stop(tracee, PTRACE_CONT) >> 8 != PTRACE_EVENT_STOP)
		return INJECT_FAILED;
	wait_consume_stop(tracee->tid);
	*result = kernel_registers_result(&registers);
	return INJECT_DONE;
}

static InjectOutcome inject(Tracee *tracee, int memory_fd, uint64_t cave, const Syscall *call,
                            int64_t *result)
{
	g_autoptr(GByteArray) code = g_byte_array_new();
	KernelRegisters saved, registers;
	uint8_t before[CODE_CAVE_BYTES];

	if (!tracee_read_registers(tracee->tid, &saved))
		return INJECT_DEFERRED;
	stub_system_call(&(Assembler){ .bytes = code, .address = cave }, &saved);
	registers = saved;
	kernel_registers_prepare_call(&registers, call, cave);
	if (pread(memory_fd, before, code->len, (off_t)cave) != code->len ||
	    pwrite(memory_fd, code->data, code->len, (off_t)cave) != code->len)
		return INJECT_FAILED;
	tracee_write_registers(tracee->tid, &registers);
	InjectOutcome outcome = run_call(tracee, result);

	tracee->is_in_call = false;
	if (outcome != INJECT_DONE)
		tracee_set_state(tracee, TRACEE_FREE);
	if (outcome != INJECT_FAILED && tracee_write_registers(tracee->tid, &saved) &&
	    pwrite(memory_fd, before, code->len, (off_t)cave) < 0)
		return INJECT_FAILED;
	return outcome;
}

InjectOutcome inject_call(Tracee *tracee, uint64_t cave, const Syscall *call, int64_t *result)
{
	int memory_fd = code_cave_open_memory(tracee->tid);
	InjectOutcome outcome = inject(tracee, memory_fd, cave, call, result);

	if (memory_fd >= 0)
		close(memory_fd);
	return outcome;
}
