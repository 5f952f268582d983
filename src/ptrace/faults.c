#include "ptrace/faults.h"

#include <signal.h>
#include <sys/ptrace.h>

bool faults_skip(const Tracee *tracee, int signal)
{
	const TraceListener *listener = &tracee->set->listener;
	KernelRegisters registers;
	siginfo_t cause;

	if ((signal != SIGSEGV && signal != SIGBUS) || !listener->own_fault ||
	    !tracee_read_registers(tracee, &registers))
		return false;
	uint64_t pc = registers_from_kernel(&registers).value[REGISTER_PC];
	size_t size = listener->own_fault(listener->context, tracee, pc);

	/* A signal that somebody sent may find the thread at the same instruction. */
	if (size == 0 || ptrace(PTRACE_GETSIGINFO, tracee->tid, NULL, &cause) != 0 ||
	    cause.si_code <= 0)
		return false;
	kernel_registers_set_pc(&registers, pc + size);
	return ptrace(PTRACE_SETREGS, tracee->tid, NULL, &registers) == 0;
}
