/* hold_call(): a system call by a held thread. */
#include <errno.h>
#include <sys/ptrace.h>

#include "arch/stubs.h"
#include "ptrace/hold.h"
#include "ptrace/stops.h"
#include "ptrace/wait.h"

#define PATIENCE (30 * SECOND)

enum { ATTEMPTS_MAX = 1000, GONE = -1 };

typedef enum { CALL_MADE, CALL_PUT_OFF, CALL_LOST } Outcome;

/* Resumes the thread, and returns the status of its next stop, which it only peeks at. */
static int run_to_stop(Tracee *tracee, enum __ptrace_request how)
{
	int64_t end_ns = clock_now() + PATIENCE;
	ThreadStat stat;

	if (ptrace(how, tracee->tid, NULL, NULL) != 0)
		return GONE;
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
		stops_await(tracee->set, clock_now() + MILLISECOND);
	}
	return GONE;
}

/* The thread ends in a stop on its way to take signals, which is where the kernel restarts the call
 * that it may have been in. */
static Outcome run_call(Tracee *tracee, int64_t *result)
{
	KernelRegisters registers;
	int status = 0;

	do
		status = run_to_stop(tracee, PTRACE_SYSCALL);
	while (status != GONE && status >> 8 == PTRACE_EVENT_STOP);
	if (status != SYSCALL_STOP_SIGNAL)
		return status == GONE ? CALL_LOST : CALL_PUT_OFF;
	if (run_to_stop(tracee, PTRACE_SYSCALL) != SYSCALL_STOP_SIGNAL ||
	    ptrace(PTRACE_GETREGS, tracee->tid, NULL, &registers) != 0 ||
	    ptrace(PTRACE_INTERRUPT, tracee->tid, NULL, NULL) != 0 ||
	    run_to_stop(tracee, PTRACE_CONT) >> 8 != PTRACE_EVENT_STOP)
		return CALL_LOST;
	wait_consume_stop(tracee->tid);
	*result = kernel_registers_result(&registers);
	return CALL_MADE;
}

/* Taken out of a restartable sequence and put back, a thread would finish it unguarded. */
static bool is_in_sequence(const Hold *hold, const HeldThread *thread)
{
	struct __ptrace_rseq_configuration area = { 0 };
	uint64_t current = 0, sequence[3] = { 0 }; /* flags, start, length */

	return ptrace(PTRACE_GET_RSEQ_CONFIGURATION, thread->tid, sizeof area, &area) > 0 &&
	       hold_read(hold, area.rseq_abi_pointer + WORD_BYTES, &current, sizeof current) &&
	       hold_read(hold, current, sequence, sizeof sequence) &&
	       thread->pc - sequence[1] < sequence[2];
}

/* A cgattach that was killed may have left one there. */
static HeldThread *find_in_cave(const Hold *hold, uint64_t cave)
{
	for (uint32_t i = 0; i < hold->threads->len; i++)
		if (held_at(hold, i)->pc - cave < CAVE_BYTES)
			return held_at(hold, i);
	return NULL;
}

static Outcome attempt(Hold *hold, uint64_t cave, const Syscall *call, int64_t *result)
{
	HeldThread *thread = hold_caller(hold), *obstacle = find_in_cave(hold, cave);
	Tracee *tracee = thread ? tracee_find(hold->set, thread->tid) : NULL;
	g_autoptr(GByteArray) code = g_byte_array_new();
	KernelRegisters saved, registers;
	uint8_t before[CAVE_BYTES];

	if (!tracee || ptrace(PTRACE_GETREGS, tracee->tid, NULL, &saved) != 0)
		return CALL_PUT_OFF;
	if (obstacle || is_in_sequence(hold, thread)) {
		hold_let_run(hold, obstacle ? obstacle : thread);
		return CALL_PUT_OFF;
	}
	stub_system_call(&(Assembler){ .bytes = code, .address = cave }, &saved);
	registers = saved;
	kernel_registers_prepare_call(&registers, call, cave);
	if (!hold_read(hold, cave, before, code->len) || !hold_write(hold, cave, code->data, code->len))
		return CALL_LOST;
	ptrace(PTRACE_SETREGS, tracee->tid, NULL, &registers);
	Outcome outcome = run_call(tracee, result);
	if (outcome != CALL_MADE) { /* its stop is handled as any other */
		tracee_set_state(tracee, TRACEE_FREE);
		thread->stopped = false;
	}
	if (outcome != CALL_LOST && ptrace(PTRACE_SETREGS, tracee->tid, NULL, &saved) == 0)
		hold_write(hold, cave, before, code->len);
	return outcome;
}

bool hold_call(Hold *hold, uint64_t cave, const Syscall *call, int64_t *result, GError **error)
{
	Outcome outcome = CALL_PUT_OFF;

	for (int i = 0; i < ATTEMPTS_MAX && outcome == CALL_PUT_OFF; i++) {
		outcome = attempt(hold, cave, call, result);
		if (outcome == CALL_PUT_OFF && !hold_gather(hold, error))
			return false;
	}
	if (outcome != CALL_MADE)
		g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_FAILED,
		            outcome == CALL_LOST ? "it ended meanwhile, or its code cannot be written"
		                                 : "signals kept its thread busy");
	return outcome == CALL_MADE;
}
