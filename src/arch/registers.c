#include "arch/registers.h"

#include <signal.h>
#include <string.h>
#include <sys/ucontext.h>

enum { USER_CODE_SEGMENT_32 = 0x23, RESUME_FLAG = 1 << 16 };

Registers registers_from_kernel(const KernelRegisters *kernel)
{
	return (Registers){
		.value = { kernel->rax, kernel->rdx, kernel->rcx, kernel->rbx, kernel->rsi, kernel->rdi,
		           kernel->rbp, kernel->rsp, kernel->r8, kernel->r9, kernel->r10, kernel->r11,
		           kernel->r12, kernel->r13, kernel->r14, kernel->r15, kernel->rip },
		.known = (1U << REGISTER_COUNT) - 1,
	};
}

Registers registers_from_sleeper(const Syscall *call, uint64_t sp, uint64_t pc)
{
	/* rdi, rsi, rdx, r10, r8, r9. vfork keeps its return address in the first. */
	static const int argument_registers[SYSCALL_ARGS] = { 5, 4, 1, 10, 8, 9 };
	Registers registers = { 0 };

	registers_set(&registers, REGISTER_SP, sp);
	registers_set(&registers, REGISTER_PC, pc);
	for (int i = 0; call->number >= 0 && i < SYSCALL_ARGS; i++)
		registers_set(&registers, argument_registers[i], call->args[i]);
	return registers;
}

Registers registers_from_perf(const uint64_t values[REGISTER_COUNT])
{
	/* rax, rbx, rcx, rdx, rsi, rdi, rbp, rsp, rip, then r8 to r15 */
	static const uint8_t numbers[] = { 0, 3, 2, 1, 4, 5, 6, 7, 16, 8, 9, 10, 11, 12, 13, 14, 15 };
	Registers registers = { 0 };

	for (size_t i = 0; i < REGISTER_COUNT; i++)
		registers_set(&registers, numbers[i], values[i]);
	return registers;
}

uint64_t registers_signal_offset(int number)
{
	static const uint8_t slots[REGISTER_COUNT] = {
		REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
		REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP,
	};

	return offsetof(ucontext_t, uc_mcontext.gregs) + slots[number] * sizeof(greg_t);
}

bool kernel_registers_are_native(const KernelRegisters *kernel)
{
	return kernel->cs != USER_CODE_SEGMENT_32;
}

Syscall kernel_registers_syscall(const KernelRegisters *kernel)
{
	return (Syscall){
		.number = kernel_registers_are_native(kernel) ? (int64_t)kernel->orig_rax : -1,
		.args = { kernel->rdi, kernel->rsi, kernel->rdx, kernel->r10, kernel->r8, kernel->r9 },
	};
}

/* The processor sets the resume flag for an instruction that is to be begun again. */
bool kernel_registers_show_entry(const KernelRegisters *kernel)
{
	return (int64_t)kernel->orig_rax >= 0 || kernel->eflags & RESUME_FLAG;
}

void kernel_registers_prepare_call(KernelRegisters *kernel, const Syscall *call, uint64_t pc)
{
	kernel->orig_rax = (unsigned long long)-1; /* or the kernel would restart the call it was in */
	kernel->rax = (unsigned long long)call->number;
	kernel->rdi = call->args[0];
	kernel->rsi = call->args[1];
	kernel->rdx = call->args[2];
	kernel->r10 = call->args[3];
	kernel->r8 = call->args[4];
	kernel->r9 = call->args[5];
	kernel->rip = pc;
}

static uint64_t find_denied_address(const uint64_t *selectors, size_t words_left)
{
	enum { TO_SIGINFO_WORDS = 15 };
	siginfo_t info;

	if (words_left < TO_SIGINFO_WORDS + sizeof info / sizeof *selectors)
		return 0;
	memcpy(&info, selectors + TO_SIGINFO_WORDS, sizeof info);
	return info.si_signo == SIGSEGV && info.si_code == SEGV_ACCERR ? (uintptr_t)info.si_addr : 0;
}

/* A signal frame is known by the segment selectors of 64-bit user code: CS, GS, FS and SS. */
bool registers_find_signal_frame(const uint64_t *words, size_t count, size_t *at,
                                 SignalFrame *frame)
{
	for (*at = *at > 3 ? *at : 3; *at < count; ++*at) {
		if (words[*at] == UINT64_C(0x002b000000000033)) {
			*frame = (SignalFrame){ words[*at - 2], words[*at - 3], *at - 2,
				                    find_denied_address(words + *at, count - *at) };
			++*at;
			return true;
		}
	}
	return false;
}
