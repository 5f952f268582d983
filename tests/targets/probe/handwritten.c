/* Code that depends on its own address, or on its caller's flags. It exits with 99 if a result is
 * wrong. */
#include <signal.h>
#include <sys/rseq.h>
#include <sys/time.h>

#include "assembly.h"
#include "target.h"

enum { ROUNDS = 10 };

/* Spins in a restartable sequence, and returns 1 if that is aborted within some seconds. */
int restartable(void *current_sequence);
__asm__(ASSEMBLY(restartable, "mov $1 << 33, %rcx; lea 4f(%rip), %rax; mov %rax, (%rdi);"
                              "1: dec %rcx; jnz 1b;"
                              "2: xor %eax, %eax; ret;"
                              ".byte 0x0f, 0xb9, 0x3d; .long 0x53053053;"
                              "3: mov $1, %eax; ret;"
                              ".pushsection __rseq_cs, \"aw\"; .balign 32;"
                              "4: .quad 0, 1b, 2b - 1b, 3b; .popsection"));

/* Returns whether the first is less, by way of the carry flag. */
int is_below(unsigned left, unsigned right);
__asm__(ASSEMBLY(is_below, "mov $0, %eax; cmp %esi, %edi; call takes_carry; ret")
            ASSEMBLY(takes_carry, "mov $0, %ecx; adc %ecx, %eax; ret"));
int is_equal(unsigned left, unsigned right);
__asm__(ASSEMBLY(is_equal, "mov $0, %eax; cmp %esi, %edi; call takes_zero; ret")
            ASSEMBLY(takes_zero, "sete %al; nop; nop; ret"));

static void on_alarm(int number)
{
}

int main(void)
{
	struct rseq *area = (void *)((char *)__builtin_thread_pointer() + __rseq_offset);

	for (unsigned i = 0; i < ROUNDS; i++)
		require(is_below(i, 5) == (i < 5) && is_equal(i, 5) == (i == 5), "flags");
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = on_alarm, .sa_flags = SA_RESTART }, NULL);
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 1000 }, { 0, 1000 } }, NULL);
	for (int i = 0; i < ROUNDS; i++)
		require(__rseq_size == 0 || restartable(&area->rseq_cs), "abort");
}
