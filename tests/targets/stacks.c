/* Stacks of known shapes. usage: stacks MODE SECONDS [DEPTH] */
#include <alloca.h>
#include <dlfcn.h>
#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <ucontext.h>

#include "target.h"

static double duration;
static volatile long sink;

static FRAME void leaf(void)
{
	for (CpuBudget budget = cpu_budget(duration); budget_lasts(&budget);)
		work(200);
}

static FRAME int descend(int depth)
{
	volatile char frame[64];

	frame[0] = (char)depth;
	if (depth > 1)
		descend(depth - 1);
	else
		leaf();
	return frame[0];
}

static FRAME void deep(double seconds, double depth)
{
	duration = seconds;
	descend((int)depth);
}

/* Prints the true percentage of its CPU time in descend, which has the only deep stacks. */
static FRAME void phases(double seconds, double depth)
{
	double deep_s = 0, began_s = seconds_on(CLOCK_THREAD_CPUTIME_ID);

	for (double end = now() + seconds; now() < end;) {
		duration = 0.076;
		leaf();
		duration = 0.024;
		deep_s -= seconds_on(CLOCK_THREAD_CPUTIME_ID);
		descend((int)depth);
		deep_s += seconds_on(CLOCK_THREAD_CPUTIME_ID);
	}
	printf("%.1f\n", 100 * deep_s / (seconds_on(CLOCK_THREAD_CPUTIME_ID) - began_s));
}

static FRAME void vdso(double seconds, double unused)
{
	for (CpuBudget budget = cpu_budget(seconds); budget_lasts(&budget);) {
	}
}

/* Built with -fno-builtin, this spins in a PLT stub, whose slot it has pointed at the stub. */
static FRAME void stubs(double seconds, double unused)
{
	unsigned char *stub = NULL;
	int32_t offset = 0;

	__asm__("lea labs@PLT(%%rip), %0" : "=r"(stub));
	unsigned char *operand = (unsigned char *)memmem(stub, 16, "\xff\x25", 2) + 2;
	memcpy(&offset, operand, sizeof offset);
	memcpy(operand + sizeof offset + offset, &stub, sizeof stub);
	signal(SIGALRM, _exit);
	ualarm((useconds_t)(seconds * 1e6), 0);
	sink = labs(sink);
}

static FRAME int compare(const void *left, const void *right)
{
	leaf();
	return 0;
}

static FRAME void callback(double seconds, double unused)
{
	int pair[2] = { 0 };

	duration = seconds;
	qsort(pair, COUNT(pair), sizeof *pair, compare);
}

static FRAME void call_one(void (*run)(double), double seconds)
{
	run(seconds);
}

static FRAME void call_two(void (*run)(double), double seconds)
{
	run(seconds);
}

/* Loads ./one.so and ./two.so alternately, and prints where each was put. */
static FRAME void plugins(double seconds, double rounds)
{
	for (int i = 0; i < (int)rounds; i++) {
		void *library = dlopen(i % 2 ? "./two.so" : "./one.so", RTLD_NOW);
		require(library != NULL, "dlopen");
		void (*run)(double) = (void (*)(double))dlsym(library, "plugin_run");
		printf("%p\n", (void *)run);
		fflush(stdout);
		(i % 2 ? call_two : call_one)(run, seconds);
		dlclose(library);
	}
}

static FRAME void on_signal(int number)
{
	leaf();
}

static FRAME void handler(double seconds, double on_own_stack)
{
	stack_t stack = { .ss_sp = malloc(1 << 16), .ss_size = 1 << 16 };
	struct sigaction action = { .sa_handler = on_signal,
		                        .sa_flags = on_own_stack > 0 ? SA_ONSTACK : 0 };

	duration = seconds;
	sigaltstack(&stack, NULL);
	sigaction(SIGUSR1, &action, NULL);
	raise(SIGUSR1);
}

#ifdef __GLIBC__ /* musl has no makecontext */
static FRAME void coroutine_body(void)
{
	leaf();
}

static FRAME void coroutine(double seconds, double unused)
{
	static ucontext_t outer, inner;

	duration = seconds;
	getcontext(&inner);
	inner.uc_stack = (stack_t){ .ss_sp = calloc(1, 1 << 16), .ss_size = 1 << 16 };
	inner.uc_link = &outer;
	makecontext(&inner, coroutine_body, 0);
	swapcontext(&outer, &inner);
}
#endif

/* Built with frame pointers, these need a register that a sleeper does not show. */
static FRAME void sleep_in_fixed_frame(double seconds, double unused)
{
	struct epoll_event events[16];

	epoll_wait(epoll_create1(0), events, COUNT(events), (int)(seconds * 1e3));
}

static FRAME void sleep_in_varying_frame(double seconds, double size)
{
	volatile char *space = alloca((size_t)size + 1);

	space[0] = 0;
	poll(NULL, 0, (int)(seconds * 1e3));
}

/* Counts down under a plausible return address, with no unwind table, no frame pointer, and a way
 * out that does not show the size of its frame. */
void untraceable(long rounds, void (*decoy)(void));
__asm__(".text\n"
        ".type untraceable, @function\n"
        "untraceable:\n"
        "	push %rbp\n"
        "	xor %ebp, %ebp\n"
        "	sub $200, %rsp\n"
        "	push %rsi\n"
        "1:	dec %rdi\n"
        "	jnz 1b\n"
        "	mov $208, %edi\n"
        "	add %rdi, %rsp\n"
        "	pop %rbp\n"
        "	ret\n"
        ".size untraceable, . - untraceable\n");

static FRAME void broken(double seconds, double unused)
{
	for (CpuBudget budget = cpu_budget(seconds); budget_lasts(&budget);)
		untraceable(10000000, leaf);
}

int main(int argc, char **argv)
{
	static const Mode modes[] = {
		{ "deep", deep },
		{ "phases", phases },
		{ "vdso", vdso },
		{ "stubs", stubs },
		{ "callback", callback },
		{ "plugins", plugins },
		{ "handler", handler },
#ifdef __GLIBC__
		{ "coroutine", coroutine },
#endif
		{ "broken", broken },
		{ "sleep-fixed", sleep_in_fixed_frame },
		{ "sleep-varying", sleep_in_varying_frame },
	};

	return run_mode(modes, COUNT(modes), argc, argv);
}
