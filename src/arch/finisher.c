#include "arch/finisher.h"

#include <assert.h>

#include "arch/syscalls.h"

#define MAGIC UINT64_C(0x31687369e96e6966) /* changes with the frame's layout */

enum { CURSOR_REGISTER = 3 };

static_assert(offsetof(FinisherFrame, call.args) == 16 && offsetof(FinisherFrame, pc) == 64 &&
                  offsetof(FinisherFrame, tallies) == 96 && offsetof(FinisherFrame, guard) == 112 &&
                  offsetof(FinisherFrame, steps) == 136 && sizeof(FinisherStep) == 56 &&
                  (POLLERR | POLLHUP) == 0x18 && FINISHER_BYTES == 192,
              "the code below has these numbers");

/* The finisher never moves SP before its last jump, and from finisher_ending on it only adds up
 * what is in the frame. So at any instruction, the frame and RAX tell the whole count. */
__asm__(".pushsection .rodata\n"
        ".globl finisher_code\n"
        "finisher_code:\n"
        "1:	mov (%rbx), %rdi\n"
        "	mov 8(%rbx), %rsi\n"
        "	mov 16(%rbx), %rdx\n"
        "	mov 24(%rbx), %r10\n"
        "	mov 48(%rbx), %eax\n"
        "	syscall\n"
        "finisher_returned:\n"
        "	mov %eax, 40(%rbx)\n"
        "	cmp 44(%rbx), %eax\n"
        "	jl finisher_ending\n"
        "	movzwl 118(%rsp), %eax\n" /* the guard */
        "	not %eax\n"
        "	and $0x18, %eax\n"
        "	or 120(%rsp), %eax\n"
        "	jz finisher_ending\n"
        "	add $56, %rbx\n"
        "	cmp 128(%rsp), %rbx\n"
        "	jb 1b\n"
        "finisher_ending:\n"
        "	mov 96(%rsp), %rdx\n"
        "	lea 136(%rsp), %rbx\n"
        "2:	movslq 40(%rbx), %rax\n"
        "	imul 32(%rbx), %rax\n"
        "	test %rax, %rax\n"
        "	js 3f\n"
        "	add %rax, %rdx\n"
        "3:	add $56, %rbx\n"
        "	cmp 128(%rsp), %rbx\n"
        "	jb 2b\n"
        "	mov %edx, %ecx\n"
        "	shr $32, %rdx\n"
        "	mov 104(%rsp), %rax\n"
        "	mov %edx, (%rax)\n"
        "	mov 80(%rsp), %r11\n" /* the flags: overflow by way of AL, the others from AH */
        "	imul $256, %r11d, %eax\n"
        "	bt $11, %r11d\n"
        "	setc %al\n"
        "	add $127, %al\n"
        "	sahf\n"
        "	mov %ecx, %eax\n"
        "	mov 16(%rsp), %rdi\n"
        "	mov 24(%rsp), %rsi\n"
        "	mov 32(%rsp), %rdx\n"
        "	mov 40(%rsp), %r10\n"
        "	mov 48(%rsp), %r8\n"
        "	mov 56(%rsp), %r9\n"
        "	mov 88(%rsp), %rbx\n"
        "	mov 64(%rsp), %rcx\n"
        "	mov 72(%rsp), %rsp\n"
        "finisher_last_jump:\n"
        "	notrack jmp *%rcx\n"
        ".org finisher_code + 192, 0xcc\n"
        ".popsection");

__attribute__((visibility("hidden"))) extern const uint8_t finisher_returned[], finisher_ending[],
    finisher_last_jump[];

/* Negative if `pc` is before the label. */
static int64_t past(uint64_t pc, const uint8_t *label)
{
	return (int64_t)(pc % PAGE_BYTES - FINISHER_OFFSET -
	                 ((uintptr_t)label - (uintptr_t)finisher_code));
}

bool finisher_has_frame(uint64_t pc, uint64_t first_word)
{
	return finisher_may_hold(pc) && past(pc, finisher_last_jump) < 0 &&
	       first_word == (MAGIC ^ pc / PAGE_BYTES);
}

void finisher_enter(FinisherFrame *frame, KernelRegisters *registers, const Syscall *shared,
                    uint64_t code, uint64_t sp)
{
	frame->magic = MAGIC ^ code / PAGE_BYTES;
	frame->call = kernel_registers_syscall(registers);
	frame->pc = registers->rip;
	frame->sp = registers->rsp;
	frame->flags = registers->eflags;
	frame->cursor_register = registers->rbx;
	kernel_registers_prepare_call(registers, shared, code);
	registers->rsp = sp;
	registers->rbx = sp + offsetof(FinisherFrame, steps);
}

static FinisherProgress judge(const FinisherStep *step, bool is_last)
{
	if (step->result == RESULT_RESTART || step->result < step->least)
		return step->result > 0 || syscall_was_broken_off(step->result) ? FINISHER_BROKEN_OFF
		                                                                : FINISHER_OVER;
	return is_last ? FINISHER_DONE : FINISHER_GOES_ON;
}

FinisherProgress finisher_leave(FinisherFrame *frame, KernelRegisters *registers, uint32_t *side)
{
	uint64_t first = registers->rsp + offsetof(FinisherFrame, steps), tallies = frame->tallies;
	uint64_t count = (frame->steps_end - first) / sizeof(FinisherStep);
	uint64_t current = (registers->rbx - first) / sizeof(FinisherStep);
	FinisherProgress progress = FINISHER_OVER;

	count = count < FINISHER_STEPS_MOST ? count : FINISHER_STEPS_MOST;
	if (past(registers->rip, finisher_ending) < 0 && current < count) {
		if (past(registers->rip, finisher_returned) == 0)
			frame->steps[current].result = (int32_t)registers->rax;
		progress = judge(&frame->steps[current], current + 1 == count);
	}
	for (const FinisherStep *step = frame->steps; step < frame->steps + count; step++)
		tallies += step->result > 0 ? (uint64_t)step->result * step->tally : 0;
	*side = (uint32_t)(tallies / TALLY_SIDE);
	kernel_registers_prepare_call(registers, &frame->call, frame->pc);
	registers->orig_rax = (uint64_t)frame->call.number;
	registers->rax = tallies % TALLY_SIDE;
	registers->rbx = frame->cursor_register;
	registers->rcx = frame->pc;
	registers->r11 = registers->eflags = frame->flags;
	registers->rsp = frame->sp;
	return progress;
}

bool finisher_skip_last_jump(KernelRegisters *registers)
{
	if (past(registers->rip, finisher_last_jump) != 0)
		return false;
	registers->rip = registers->rcx;
	return true;
}

void finisher_unwind(const FinisherFrame *frame, Registers *registers)
{
	registers_set(registers, REGISTER_PC, frame->pc);
	registers_set(registers, REGISTER_SP, frame->sp);
	registers_set(registers, CURSOR_REGISTER, frame->cursor_register);
}
