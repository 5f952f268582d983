/* Hand-written functions with no unwind table or a wrong one, in the shapes that numerical,
 * cryptographic and video libraries use. Calls them for ever, or for a number of rounds. */
#include <alloca.h>
#include <stdlib.h>

#include "target.h"

#define BARE(name, code)                                                                           \
	void name(long count);                                                                         \
	__asm__(".text\n.globl " #name "\n.type " #name ", @function\n" #name ":\n" code               \
	        "\n.size " #name ", . - " #name "\n")
#define SPIN "mov %rdi, %rcx; 9: dec %rcx; jnz 9b;"
#define RUIN_FP "mov $1, %ebp;"

/* As in OpenBLAS: the old SP is in a register, and the return is far away. */
BARE(old_sp_in_register,
     "sub $24, %rsp; mov %rbx, (%rsp); mov %rbp, 8(%rsp); mov %rsp, %rbx;" RUIN_FP
     "sub $8320, %rsp; and $-4096, %rsp;" SPIN "jmp 1f; .fill 40000, 1, 0xcc;"
     "1: mov %rbx, %rsp; mov (%rsp), %rbx; mov 8(%rsp), %rbp; add $24, %rsp; ret");

/* As in x264 and FFmpeg: the old SP is on the aligned stack, and subroutines keep no convention. */
BARE(old_sp_on_stack, "push %rbp; mov %rsp, %rax; and $-64, %rsp; sub $128, %rsp;" RUIN_FP
                      "mov %rax, 120(%rsp); xor %eax, %eax; call subroutine;" SPIN
                      "mov 120(%rsp), %rsp; pop %rbp; ret");
BARE(old_sp_in_scratch_register, "mov %rsp, %r10; and $-32, %rsp; sub $64, %rsp;"
                                 "call subroutine; mov %r10, %rsp; ret");
BARE(subroutine, SPIN "call inner_subroutine; ret");
BARE(inner_subroutine, SPIN "ret");

/* As in GMP and dav1d: jump tables, and a second half that is chosen beforehand. */
BARE(jump_table, "push %rbx; push %rbp;" RUIN_FP "lea 3f(%rip), %rdx; mov %edi, %eax; and $1, %eax;"
                 "movslq (%rdx, %rax, 4), %rax; add %rdx, %rax;" SPIN "jmp *%rax; .p2align 4;"
                 "1: inc %ebx; 2: pop %rbp; pop %rbx; ret;"
                 ".pushsection .rodata; 3: .long 1b - 3b, 2b - 3b; .popsection");
BARE(jump_by_register, "push %rbx; lea 1f(%rip), %rbx;" SPIN "jmp *%rbx; int3; 1: pop %rbx; ret");

/* Its return is further away than is read at once. */
BARE(far_return, SPIN "jmp 1f; .fill 200000, 1, 0xcc; 1: ret");

/* As in much hand-written code: a table that says nothing of what is pushed. */
BARE(table_misses_a_push,
     ".cfi_startproc; push $0; push %rbp;" RUIN_FP SPIN "pop %rbp; pop %rax; ret; .cfi_endproc");

/* As gcc writes it for an aligned stack: the table keeps FP's old rule after FP is restored. */
FRAME static void realigns(long count)
{
	_Alignas(64) volatile char aligned[64];
	volatile char *room = alloca((size_t)count);

	room[0] = aligned[0] = 0;
}

/* With alloca, the table of this caller needs the FP that those functions have saved. */
FRAME static void drive(void (*function)(long), long count)
{
	volatile char *room = alloca((size_t)count);

	function(count);
	room[0] = 0;
}

int main(int argc, char **argv)
{
	static void (*const functions[])(long) = {
		old_sp_in_register, old_sp_on_stack, old_sp_in_scratch_register, jump_table,
		jump_by_register,   far_return,      table_misses_a_push,        realigns,
	};
	long count = argc > 1 ? strtol(argv[1], NULL, 10) : 3;

	for (long rounds = argc > 2 ? strtol(argv[2], NULL, 10) : -1; rounds != 0; rounds--)
		for (size_t i = 0; i < sizeof functions / sizeof *functions; i++)
			drive(functions[i], count);
	return 0;
}
