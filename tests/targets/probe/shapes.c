/* Functions of the shapes that are hard to patch. For each it prints "NAME CALLS RETURNS KIND",
 * where KIND is "plain" if there is no excuse for skipping it; then a hash of all results. */
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <ucontext.h>

#include "assembly.h"
#include "target.h"

/* Unlike FRAME, it may end in a tail call. */
#ifdef __clang__
#define WHOLE __attribute__((noinline))
#else
#define WHOLE __attribute__((noipa))
#endif

enum { ROUNDS = 240, STACK_BYTES = 1 << 16 };
typedef long Shape(long);

static volatile long sink;
static unsigned long hash;

Shape one_byte, three_bytes, next_to_tiny, loops_to_entry, loops_into_head, entered_at_second,
    enters_neighbour, falls_through, fallen_into, starts_with_branch, starts_with_jrcxz,
    starts_with_call, starts_with_load, keeps_red_zone, keeps_scratch, only_a_jump;

/* clang-format off */
__asm__(
	ASSEMBLY(one_byte, "ret")
	ASSEMBLY(three_bytes, "mov %edi, %eax; ret")
	ASSEMBLY(next_to_tiny, "mov %rdi, %rax; call one_byte; add $3, %rax; ret")
	ASSEMBLY(only_a_jump, "jmp 1f")
	ASSEMBLY(loops_to_entry, "2: shr %rdi; cmp $3, %rdi; ja 2b; mov %rdi, %rax; ret")
	ASSEMBLY(loops_into_head, "xor %eax, %eax; 2: inc %eax; shr %rdi; jnz 2b; ret")
	ASSEMBLY(entered_at_second, "inc %edi; 1: lea 5(%rdi,%rdi), %rax; ret")
	ASSEMBLY(enters_neighbour, "add $1000, %rdi; jmp 1b")
	ASSEMBLY(falls_through, "add $2000, %rdi")
	ASSEMBLY(fallen_into, "lea 7(%rdi,%rdi,2), %rax; ret")
	ASSEMBLY(starts_with_branch, "test %edi, %edi; jz 2f; lea 1(%rdi), %rax; ret; 2: mov $9, %eax; ret")
	ASSEMBLY(starts_with_jrcxz, "mov %edi, %ecx; jrcxz 2f; lea 2(%rdi), %rax; ret; 2: mov $8, %eax; ret")
	ASSEMBLY(starts_with_call, PUSH_RBX "call three_bytes;" POP_RBX "ret")
	ASSEMBLY(starts_with_load, "imul $77, .Lconstant(%rip), %rax; add %rdi, %rax; ret")
	ASSEMBLY(keeps_red_zone, "mov %rdi, -8(%rsp); mov %rdi, -128(%rsp); cmp $100, %rdi; jmp 2f;"
	                         "2: mov -8(%rsp), %rax; adc -128(%rsp), %rax; ret")
	/* A compiler that sees the callee keeps values in the registers that it leaves alone. */
	ASSEMBLY(keeps_scratch, PUSH_RBX "mov $1, %ecx; mov $2, %edx; mov $4, %esi; mov $8, %r8d;"
	                        "mov $16, %r9d; mov $32, %r10d; mov $64, %r11d; movq %rdi, %xmm15;"
	                        "call fallen_into; add %rcx, %rax; add %rdx, %rax; add %rsi, %rax;"
	                        "add %r8, %rax; add %r9, %rax; add %r10, %rax; add %r11, %rax;"
	                        "movq %xmm15, %rcx; add %rcx, %rax;" POP_RBX "ret")
	".pushsection .rodata; .Lconstant: .quad 12345; .popsection");
/* clang-format on */

static WHOLE long by_switch(long n)
{
	switch (n % 8) {
	case 0:
		sink += 3;
		__attribute__((fallthrough));
	case 1:
		return sink * 5;
	case 2:
		return n;
	case 3:
		return n ^ sink;
	case 4:
		return sink - n;
	case 5:
		return sink = n;
	case 6:
		return 0;
	default:
		return sink << 2;
	}
}

static WHOLE long by_goto(long n)
{
	static const void *const steps[] = { &&halve, &&add, &&flip, &&end };
	long total = 0;

halve:
	n /= 2;
	goto *steps[n ? n % 3 : 3];
add:
	total += n--;
	goto *steps[n % 4];
flip:
	total = ~total;
	goto *steps[--n % 2];
end:
	return total;
}

static __attribute__((cold)) FRAME void complain(long n)
{
	sink += n;
}

static WHOLE long with_cold_part(long n)
{
	if (n % 16 == 0) {
		complain(n);
		if (n % 32 == 0)
			return sink;
		n += sink;
	}
	return n * sink + 1;
}

static WHOLE long tail_callee(long n)
{
	return n * 31 + sink;
}

static WHOLE long tail_caller(long n)
{
	return tail_callee(n + sink);
}

static WHOLE long tail_by_pointer(long n)
{
	static Shape *volatile next = tail_callee;

	return next(n + 1);
}

static WHOLE long tail_into_libc(long n)
{
	return strtol(n % 2 ? "17" : "4", NULL, 10);
}

static WHOLE long pong(long n);

static WHOLE long ping(long n)
{
	return n ? pong(n - 1) : sink;
}

static WHOLE long pong(long n)
{
	return n ? ping(n - 1) : -sink;
}

static FRAME long fibonacci(long n)
{
	return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

static FRAME long descend(long depth)
{
	return depth ? descend(depth - 1) + sink % 2 : 0;
}

static FRAME long double sum_of(int count, ...)
{
	va_list numbers;
	long double total = 0;

	va_start(numbers, count);
	while (count-- > 0)
		total = total * 2 + va_arg(numbers, double);
	va_end(numbers);
	return total;
}

static FRAME ldiv_t in_two_registers(long a, long b, long c, long d, long e, long f, long g)
{
	return (ldiv_t){ a + 2 * b + 3 * c + sink, d + 2 * e + 3 * f + 4 * g };
}

static FRAME long passes_values(long n)
{
	ldiv_t pair = in_two_registers(n, n + 1, n + 2, n + 3, n + 4, n + 5, n + 6);

	return pair.quot * pair.rem + (long)sum_of(9, 1., 2., 3., 4., 5., 6., 7., (double)n, 9.);
}

static FRAME void on_signal(int number)
{
	sink += number;
}

/* One handler runs on this stack, and one on another. */
static FRAME long signals_itself(long n)
{
	raise(n % 2 ? SIGUSR1 : SIGUSR2);
	return sink;
}

static jmp_buf landing;

static FRAME long may_jump(long n)
{
	if (n % 4 == 0)
		longjmp(landing, 1);
	return n + sink;
}

static FRAME long jumped_over(long n)
{
	return may_jump(n) * 3 + sink;
}

static FRAME long jumped_to(long n)
{
	if (setjmp(landing))
		return -1;
	return jumped_over(n) + sink;
}

static ucontext_t scheduler, coroutine;

static FRAME void yields(void)
{
	swapcontext(&coroutine, &scheduler);
	sink++;
}

static FRAME void generate(void)
{
	for (int i = 0; i < ROUNDS - 1; i++)
		yields();
}

static FRAME long resumes(long n)
{
	swapcontext(&scheduler, &coroutine);
	return sink + n;
}

static FRAME long chosen(long n)
{
	return n * 7 + sink;
}

Shape *choose(void);
Shape *choose(void)
{
	return chosen;
}

long by_ifunc(long n) __attribute__((ifunc("choose")));

/* It has a copy of its own too, which is called through a pointer. */
ALWAYS_INLINE long also_inlined(long n)
{
	return n * sink + 11;
}

static FRAME long has_inlined_copy(long n)
{
	return also_inlined(n) + by_ifunc(n);
}

static void prepare(void)
{
	static char signal_stack[STACK_BYTES], coroutine_stack[STACK_BYTES];
	struct sigaction action = { .sa_handler = on_signal };

	sigaction(SIGUSR1, &action, NULL);
	action.sa_flags = SA_ONSTACK;
	sigaltstack(&(stack_t){ .ss_sp = signal_stack, .ss_size = STACK_BYTES }, NULL);
	sigaction(SIGUSR2, &action, NULL);
	getcontext(&coroutine);
	coroutine.uc_stack = (stack_t){ .ss_sp = coroutine_stack, .ss_size = STACK_BYTES };
	coroutine.uc_link = &scheduler;
	makecontext(&coroutine, generate, 0);
}

static void expect(const char *name, int calls, int returns, const char *kind)
{
	printf("%s %d %d %s\n", name, calls, returns, kind);
}

static void drive(const char *name, Shape *volatile shape, int other_calls, const char *kind)
{
	for (long n = 0; n < ROUNDS; n++)
		hash = hash * 1000003 + (unsigned long)shape(n);
	expect(name, ROUNDS + other_calls, ROUNDS + other_calls, kind);
}

#define DRIVE(shape, other_calls, kind) drive(#shape, shape, other_calls, kind)

static void drive_assembly(void)
{
	DRIVE(three_bytes, ROUNDS, "hard");
	DRIVE(next_to_tiny, 0, "hard");
	expect("one_byte", ROUNDS, ROUNDS, "hard");
	DRIVE(only_a_jump, 0, "hard");
	DRIVE(loops_to_entry, 0, "hard");
	DRIVE(loops_into_head, 0, "hard");
	DRIVE(entered_at_second, 0, "hard");
	DRIVE(enters_neighbour, 0, "hard");
	DRIVE(falls_through, 0, "hard");
	DRIVE(fallen_into, 2 * ROUNDS, "hard"); /* falling in is a tail call without the jump */
	DRIVE(starts_with_branch, 0, "plain");
	DRIVE(starts_with_jrcxz, 0, "hard");
	DRIVE(starts_with_call, 0, "hard");
	DRIVE(starts_with_load, 0, "plain");
	DRIVE(keeps_red_zone, 0, "plain");
	DRIVE(keeps_scratch, 0, "plain");
}

static void drive_calls(void)
{
	DRIVE(tail_callee, 2 * ROUNDS, "plain");
	DRIVE(tail_caller, 0, "plain");
	DRIVE(tail_by_pointer, 0, "plain");
	DRIVE(tail_into_libc, 0, "plain");
	hash += (unsigned long)(ping(100) + fibonacci(15) + descend(20000));
	expect("ping", 51, 51, "plain");
	expect("pong", 50, 50, "plain");
	expect("fibonacci", 1973, 1973, "plain");
	expect("descend", 20001, 20001, "plain");
	DRIVE(passes_values, 0, "plain");
	expect("sum_of", ROUNDS, ROUNDS, "plain");
	expect("in_two_registers", ROUNDS, ROUNDS, "plain");
	DRIVE(also_inlined, 0, "plain");
	DRIVE(has_inlined_copy, 0, "plain");
	expect("chosen", ROUNDS, ROUNDS, "plain");
}

static void drive_jumps(void)
{
	DRIVE(by_switch, 0, "plain");
	DRIVE(by_goto, 0, "hard");
	DRIVE(with_cold_part, 0, "plain");
	expect("complain", ROUNDS / 16, ROUNDS / 16, "plain");
	DRIVE(signals_itself, 0, "plain");
	expect("on_signal", ROUNDS, ROUNDS, "plain");
	DRIVE(jumped_to, 0, "plain");
	expect("jumped_over", ROUNDS, ROUNDS * 3 / 4, "plain");
	expect("may_jump", ROUNDS, ROUNDS * 3 / 4, "plain");
	DRIVE(resumes, 0, "plain");
	expect("yields", ROUNDS - 1, ROUNDS - 1, "plain");
	expect("generate", 1, 1, "plain");
}

int main(void)
{
	prepare();
	drive_assembly();
	drive_calls();
	drive_jumps();
	printf("%lx\n", hash);
	return 0;
}
