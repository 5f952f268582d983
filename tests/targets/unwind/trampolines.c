/* Computes and sleeps under generated code, which calls the function that it is given. */
#include <sys/mman.h>

#include "target.h"

typedef void Callee(double seconds);
typedef void Trampoline(Callee *callee, double seconds);

#define GENERATE(protection, code) generate(protection, code, sizeof(code) - 1)

/* sub $8,%rsp; call *%rdi; add $8,%rsp; ret */
#define FRAMELESS "\x48\x83\xec\x08\xff\xd7\x48\x83\xc4\x08\xc3"
/* push %rbp; mov %rsp,%rbp; call *%rdi; pop %rbp; ret */
#define FRAMED "\x55\x48\x89\xe5\xff\xd7\x5d\xc3"
/* push %rbp; sub $32,%rsp; lea 32(%rsp),%rbp; call 1f; add $32,%rsp; pop %rbp; ret
 * 1: mov (%rbp),%rax; push %rax; mov %rsp,%rbp; call *%rdi; add $48,%rsp; pop %rbp; ret */
#define REPLACED                                                                                   \
	"\x55\x48\x83\xec\x20\x48\x8d\x6c\x24\x20\xe8\x06\0\0\0\x48\x83\xc4\x20\x5d\xc3"               \
	"\x48\x8b\x45\0\x50\x48\x8b\xec\xff\xd7\x48\x83\xc4\x30\x5d\xc3"

static Trampoline *trampoline;

static void generate(int protection, const char *bytes, size_t size)
{
	size_t page = (size_t)getpagesize();
	void *code = mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	require(code != MAP_FAILED, "mmap");
	memcpy(code, bytes, size);
	require(mprotect(code, page, protection) == 0, "mprotect");
	trampoline = (Trampoline *)code;
}

static FRAME void compute(double seconds)
{
	for (CpuBudget budget = cpu_budget(seconds); budget_lasts(&budget);)
		work(200);
}

static FRAME void rest(double seconds)
{
	usleep((useconds_t)(seconds * 1e6));
}

static FRAME void inner(double seconds)
{
	trampoline(rest, seconds);
	trampoline(compute, seconds);
}

/* The tail call is that of Python's evaluator. */
static __attribute__((noinline)) void enter(Callee *callee, double seconds)
{
	trampoline(callee, seconds);
}

static FRAME void outer(double seconds)
{
	enter(inner, seconds);
}

static FRAME void frameless(double seconds, double unused)
{
	GENERATE(PROT_READ | PROT_EXEC, FRAMELESS);
	outer(seconds);
}

static FRAME void framed(double seconds, double unused)
{
	GENERATE(PROT_READ | PROT_EXEC, FRAMED);
	outer(seconds);
}

static FRAME void replaced(double seconds, double unused)
{
	GENERATE(PROT_READ | PROT_EXEC, REPLACED);
	outer(seconds);
}

static FRAME void unreadable(double seconds, double unused)
{
	GENERATE(PROT_EXEC, FRAMED);
	trampoline(compute, seconds);
}

int main(int argc, char **argv)
{
	static const Mode modes[] = { { "frameless", frameless },
		                          { "framed", framed },
		                          { "replaced", replaced },
		                          { "unreadable", unreadable } };

	return run_mode(modes, COUNT(modes), argc, argv);
}
