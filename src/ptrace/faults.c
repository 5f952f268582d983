#include "ptrace/faults.h"

#include <signal.h>
#include <sys/ptrace.h>

/* A signal that some process sent has the same number as a fault, and may find the thread at the
 * same instruction. */
static bool is_from_kernel(pid_t tid)
{
	siginfo_t cause;

	return ptrace(PTRACE_GETSIGINFO, tid, NULL, &cause) == 0 && cause.si_code > 0;
}

bool faults_skip(const Tracee *tracee, int signal)
{
	const TraceListener *listener = &tracee->set->listener;
	KernelRegisters registers;

	if ((signal != SIGSEGV && signal != SIGBUS) || !listener->own_fault ||
	    !tracee_read_registers(tracee->tid, &registers))
		return false;
	uint64_t pc = kernel_registers_pc(&registers);
	size_t size = listener->own_fault(listener->context, tracee, pc);

	if (size == 0 || !is_from_kernel(tracee->tid))
		return false;
	kernel_registers_set_pc(&registers, pc + size);
	return tracee_write_registers(tracee->tid, &registers);
}

bool faults_detach_crashing_init(Tracee *tracee, int signal)
{
	TraceeSet *set = tracee->set;
	pid_t tid = tracee->tid;

	if ((signal != SIGSEGV && signal != SIGBUS && signal != SIGILL && signal != SIGFPE) ||
	    !is_from_kernel(tid) || procfs_signal_is_caught(tid, signal) ||
	    procfs_status_last_number(tid, "NStgid") != 1)
		return false;
	if (tracee->process->pid == set->target.pid) {
		set->outcome.target_ended = set->finished = true;
		set->outcome.wait_status = signal;
	}
	tracee_detach(tracee);
	return true;
}
