/* x86-64 registers, numbered as DWARF and libunwind number them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/user.h>

enum {
	REGISTER_RESULT = 0,
	REGISTER_FP = 6,
	REGISTER_SP = 7,
	REGISTER_PC = 16,
	REGISTER_COUNT = 17,
	WORD_BYTES = 8,
	PAGE_BYTES = 4096,
	RED_ZONE_BYTES = 128, /* a leaf function may keep data this far below SP */
	CALL_ALIGNMENT = 16,  /* of SP just before a call, in code that keeps to the ABI */
	SYSCALL_ARGS = 6,
	SYSCALL_BYTES = 2, /* of the instruction */
};

/* A register set with holes: /proc shows only some registers of a sleeping thread. */
typedef struct {
	uint64_t value[REGISTER_COUNT];
	uint32_t known; /* bit n is set when value[n] is */
} Registers;

/* A system call in progress or just finished. `number` is negative outside one. */
typedef struct {
	int64_t number;
	uint64_t args[SYSCALL_ARGS];
} Syscall;

/* What PTRACE_GETREGS reads and PTRACE_SETREGS writes. */
typedef struct user_regs_struct KernelRegisters;

static inline bool registers_has(const Registers *registers, int number)
{
	return number >= 0 && number < REGISTER_COUNT && (registers->known >> number & 1U);
}

static inline void registers_set(Registers *registers, int number, uint64_t value)
{
	registers->value[number] = value;
	registers->known |= 1U << number;
}

Registers registers_from_kernel(const KernelRegisters *kernel);

/* The registers that /proc/PID/syscall reveals. */
Registers registers_from_sleeper(const Syscall *call, uint64_t sp, uint64_t pc);

/* Values for perf_event's `sample_regs_user`, and the registers of a sample with the first. */
enum {
	PERF_REGISTERS_ALL = 0xff01ff, /* REGISTER_COUNT of them */
	PERF_REGISTERS_PLACE = 0x180,  /* SP, then PC */
};
Registers registers_from_perf(const uint64_t values[REGISTER_COUNT]);

/* Where a signal frame keeps a register, counted from SP once the handler has returned. */
uint64_t registers_signal_offset(int number);

/* False while the thread runs 32-bit code. */
bool kernel_registers_are_native(const KernelRegisters *kernel);
Syscall kernel_registers_syscall(const KernelRegisters *kernel);

static inline uint64_t kernel_registers_pc(const KernelRegisters *kernel)
{
	return kernel->rip;
}

static inline uint64_t kernel_registers_sp(const KernelRegisters *kernel)
{
	return kernel->rsp;
}

static inline uint64_t kernel_registers_thread_pointer(const KernelRegisters *kernel)
{
	return kernel->fs_base;
}

static inline int64_t kernel_registers_result(const KernelRegisters *kernel)
{
	return (int64_t)kernel->rax;
}

static inline void kernel_registers_set_result(KernelRegisters *kernel, int64_t result)
{
	kernel->rax = (uint64_t)result;
}

static inline void kernel_registers_set_call_number(KernelRegisters *kernel, int64_t number)
{
	kernel->orig_rax = (uint64_t)number;
}

static inline void kernel_registers_set_pc(KernelRegisters *kernel, uint64_t pc)
{
	kernel->rip = pc;
}

static inline void kernel_registers_set_thread_pointer(KernelRegisters *kernel, uint64_t pointer)
{
	kernel->fs_base = pointer;
}

/* Whether the thread had entered the kernel by its own doing: a system call or a page fault. Also
 * true within a string instruction that was interrupted. */
bool kernel_registers_show_entry(const KernelRegisters *kernel);

/* For a thread to make `call` with the instruction at `pc`. */
void kernel_registers_prepare_call(KernelRegisters *kernel, const Syscall *call, uint64_t pc);

typedef struct {
	uint64_t pc, sp; /* where the signal interrupted the thread */
	size_t pc_word;  /* which word holds the PC at which it will go on */
	/* The address, if the signal is for an access that its page forbids; else 0. Only a handler
	 * that takes a siginfo has this. */
	uint64_t denied;
} SignalFrame;

/* Looks through a stack from `*at` on for a signal frame, which may be a stale one. Moves `*at`
 * past it. */
bool registers_find_signal_frame(const uint64_t *words, size_t count, size_t *at,
                                 SignalFrame *frame);

/* The body of a busy-wait loop. */
static inline void cpu_relax(void)
{
	__builtin_ia32_pause();
}
