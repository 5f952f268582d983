/* Says "ready", then carries out each line of input, "ORDER [NUMBER]", and says "ok". Once ready it
 * allocates only as ordered, so that the totals of an attach are known. It exits with 99 if a
 * result is wrong. */
#include <malloc.h>
#include <semaphore.h>
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <ucontext.h>

#include "target.h"

enum { PAGE = 4096, SIDE_STACK = 16 * PAGE, MOST_HELD = 100000 };

/* Volatile, or the compiler would drop calls, or put one form in the place of another. */
static void *volatile held[MOST_HELD], *volatile passing, *volatile nothing;
static volatile size_t too_much = SIZE_MAX / 2, no_bytes;
static long held_count;

static void hold(void *block)
{
	require(block && held_count < MOST_HELD, "hold");
	held[held_count++] = block;
}

static void hold_aligned(void *block, size_t alignment)
{
	hold(block);
	require((uintptr_t)held[held_count - 1] % alignment == 0, "alignment");
}

/* Frees the held blocks, newest first, until `left` remain. */
static void release(long left)
{
	while (held_count > left)
		free(held[--held_count]);
}

ALWAYS_INLINE void discard(void *block)
{
	passing = block;
	require(passing != NULL, "malloc");
	free(passing);
}

/* clang-format off */
#define FORM(name, ...) static FRAME void name(void) { __VA_ARGS__; }
#define KEEPER(name, size) static FRAME void name(long count) { while (count-- > 0) hold(malloc(size)); }

FORM(by_malloc, hold(malloc(101)))
FORM(by_empty_malloc, hold(malloc(no_bytes)))
FORM(by_calloc, hold(calloc(3, 34)))
FORM(by_realloc_of_null, hold(realloc(nothing, 103)))
FORM(to_be_resized, passing = malloc(1000))
FORM(by_growing, hold(realloc(passing, 300000)))
FORM(by_shrinking, hold(realloc(passing, 104)))
FORM(by_resizing_to_zero, free(realloc(passing, no_bytes)))
FORM(by_reallocarray, hold(reallocarray(passing, 5, 421)))
FORM(by_memalign, hold_aligned(memalign(64, 106), 64))
FORM(by_aligned_alloc, hold_aligned(aligned_alloc(128, 256), 128))
FORM(by_valloc, hold_aligned(valloc(108), PAGE))
FORM(by_strdup, hold(strdup("eleven long")))

KEEPER(keep, 100)
KEEPER(foothill, 1000)
KEEPER(slope, 10000)
KEEPER(summit, 20000)
KEEPER(valley, 3000)
/* clang-format on */

static FRAME void by_posix_memalign(void)
{
	void *block = NULL;

	require(posix_memalign(&block, 256, 107) == 0, "posix_memalign");
	hold_aligned(block, 256);
}

static FRAME void fail(void)
{
	void *stale = passing;

	errno = 0;
	nothing = malloc(too_much);
	require(!nothing && errno == ENOMEM, "malloc");
	nothing = calloc(too_much, 4);
	require(!nothing, "calloc");
	nothing = realloc(passing, too_much);
	require(!nothing, "realloc");
	nothing = reallocarray(passing, too_much, 4); /* the product overflows */
	require(!nothing, "reallocarray");
	require(posix_memalign(&stale, 64, too_much) == ENOMEM, "posix_memalign");
	free(nothing);
	hold(passing);
}

static void forms(long unused)
{
	void (*const fresh[])(void) = { by_malloc,          by_empty_malloc, by_calloc,
		                            by_realloc_of_null, by_memalign,     by_aligned_alloc,
		                            by_posix_memalign,  by_valloc,       by_strdup };
	void (*const resizing[])(void) = { by_growing, by_shrinking, by_resizing_to_zero,
		                               by_reallocarray, fail };

	for (size_t i = 0; i < COUNT(fresh); i++)
		fresh[i]();
	for (size_t i = 0; i < COUNT(resizing); i++) {
		to_be_resized();
		resizing[i]();
	}
}

static FRAME void churn(long count)
{
	while (count-- > 0)
		discard(malloc(48)); /* the line that churns */
}

/* glibc clears less of a block for which the heap has just grown. */
static FRAME void zeroed(long count)
{
	while (count-- > 0)
		hold(calloc(10, 1000));
}

static void flood(long count)
{
	churn(count / 100);
	say("flooding");
	churn(count - count / 100);
}

static FRAME void small(void)
{
	for (int i = 0; i < 4096; i++)
		discard(malloc(i % 2 ? 192 : 320));
}

static FRAME void medium(void)
{
	for (int i = 0; i < 64; i++)
		discard(malloc(16384));
}

static FRAME void large(void)
{
	discard(malloc(1048576));
}

/* Each size takes 1 MiB a round. The period would mislead a sampler with a fixed stride. */
static void mix(long rounds)
{
	while (rounds-- > 0) {
		small();
		medium();
		large();
	}
}

static void climb(long unused)
{
	churn(50);
	foothill(100);
	release(0);
	slope(30);
	summit(10);
	release(30);
	valley(20);
}

static FRAME void descend(long depth)
{
	volatile char ballast[128];

	ballast[0] = 42;
	if (depth > 1)
		descend(depth - 1);
	else
		keep(1);
	require(ballast[0] == 42, "descend");
}

/* Reading or writing past either end faults. */
static stack_t side_stack(void)
{
	char *area = mmap(NULL, SIDE_STACK + 2 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	require(area != MAP_FAILED && mprotect(area + PAGE, SIDE_STACK, PROT_READ | PROT_WRITE) == 0,
	        "mmap");
	return (stack_t){ .ss_sp = area + PAGE, .ss_size = SIDE_STACK };
}

static long side_count;

static FRAME void on_side_stack(int unused)
{
	churn(side_count);
}

static void in_handler(long count)
{
	stack_t stack = side_stack();
	struct sigaction action = { .sa_handler = on_side_stack, .sa_flags = SA_ONSTACK };

	side_count = count;
	require(sigaltstack(&stack, NULL) == 0 && sigaction(SIGUSR1, &action, NULL) == 0, "sigaction");
	raise(SIGUSR1);
}

/* posix_memalign faults as it stores its result, and the handler allocates. */
static void **guarded_result;

static void allow_result(int unused)
{
	churn(1);
	require(mprotect(guarded_result, PAGE, PROT_READ | PROT_WRITE) == 0, "mprotect");
}

static void interrupt_allocator(long on_side)
{
	stack_t stack = side_stack();
	struct sigaction action = { .sa_handler = allow_result, .sa_flags = on_side ? SA_ONSTACK : 0 };

	guarded_result = mmap(NULL, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	require(sigaltstack(&stack, NULL) == 0 && sigaction(SIGSEGV, &action, NULL) == 0, "sigaction");
	require(posix_memalign(guarded_result, 64, 107) == 0, "posix_memalign");
}

static void run_coroutine(stack_t stack, long count)
{
#ifdef __GLIBC__ /* musl has no contexts */
	ucontext_t home, away;

	side_count = count;
	require(getcontext(&away) == 0, "getcontext");
	away.uc_stack = stack;
	away.uc_link = &home;
	makecontext(&away, (void (*)(void))on_side_stack, 1, 0);
	require(swapcontext(&home, &away) == 0, "swapcontext");
#endif
}

static void in_coroutine(long count)
{
	run_coroutine(side_stack(), count);
}

/* A part of the thread's own stack, below a guard page that is new since its last allocation. */
static FRAME void *in_carved_stack(void *unused)
{
	_Alignas(PAGE) char area[SIDE_STACK + PAGE];

	churn(1);
	require(mprotect(area + SIDE_STACK, PAGE, PROT_NONE) == 0, "mprotect");
	run_coroutine((stack_t){ .ss_sp = area, .ss_size = SIDE_STACK }, 10);
	require(mprotect(area + SIDE_STACK, PAGE, PROT_READ | PROT_WRITE) == 0, "mprotect");
	keep(1);
	return NULL;
}

static void carve(long in_thread)
{
	if (in_thread)
		pthread_join(start_thread(in_carved_stack, NULL), NULL);
	else
		in_carved_stack(NULL);
}

static sem_t asked, answered;
static long to_leave;

/* It outlives the recording, since glibc frees blocks of its own when a thread ends. */
static void *release_when_asked(void *unused)
{
	require(sem_wait(&asked) == 0, "sem_wait");
	release(to_leave);
	sem_post(&answered);
	pause();
	return NULL;
}

static void hire(long unused)
{
	require(sem_init(&asked, 0, 0) == 0 && sem_init(&answered, 0, 0) == 0, "sem_init");
	start_thread(release_when_asked, NULL);
}

static void delegate(long left)
{
	to_leave = left;
	sem_post(&asked);
	require(sem_wait(&answered) == 0, "sem_wait");
}

static void *churn_briefly(void *unused)
{
	for (int i = 0; i < 200; i++) {
		void *volatile block = malloc(48);
		free(block);
	}
	return NULL;
}

/* Threads end while others are in mid-allocation, and leave their stacks to the next. */
static void crews(long count)
{
	while (count-- > 0) {
		pthread_t threads[10];

		for (size_t i = 0; i < COUNT(threads); i++)
			threads[i] = start_thread(churn_briefly, NULL);
		for (size_t i = 0; i < COUNT(threads); i++)
			pthread_join(threads[i], NULL);
	}
}

static void in_child(long count)
{
	int status = 0;
	pid_t child = fork();

	if (child == 0) {
		churn(count);
		_exit(0);
	}
	require(child > 0 && waitpid(child, &status, 0) == child && status == 0, "child");
}

static FRAME void begin(long count)
{
	keep(count);
}

static void carry_out(char *line)
{
	static const Order orders[] = {
		{ "keep", keep },          { "release", release },
		{ "forms", forms },        { "churn", churn },
		{ "flood", flood },        { "mix", mix },
		{ "climb", climb },        { "descend", descend },
		{ "handler", in_handler }, { "coroutine", in_coroutine },
		{ "hire", hire },          { "delegate", delegate },
		{ "fork", in_child },      { "begin", begin },
		{ "zeroed", zeroed },      { "carve", carve },
		{ "crews", crews },        { "interrupt", interrupt_allocator },
	};

	run_order(orders, COUNT(orders), line);
}

int main(void)
{
	static char output[BUFSIZ];
	char line[64];

	setvbuf(stdin, NULL, _IONBF, 0); /* or stdio would allocate buffers */
	setvbuf(stdout, output, _IOFBF, sizeof output);
	say("ready");
	while (fgets(line, sizeof line, stdin)) {
		carry_out(line);
		say("ok");
	}
	return 0;
}
