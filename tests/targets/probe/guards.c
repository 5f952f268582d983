/* Allocates on eight adjacent stacks, each above a guard page of MADV_GUARD_INSTALL, as glibc 2.42
 * lays them out. Says "ready", waits for a line, and says "done". Exits with 77 if the kernel has
 * no such pages, and with 99 if its signal mask has changed.
 * usage: guards threads|fibers|inside madvise|syscall|inline [early]
 *   threads, fibers  what runs on the stacks; "inside" is fibers, within the main thread's stack
 *   madvise ...      how the guards are made. But for "inline", SIGSEGV is blocked.
 *   early            they are made before it is ready */
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <ucontext.h>

#include "target.h"

enum { PAGE = 4096, STACK = 12 * PAGE, STACKS = 8, GUARD_INSTALL = 102, GUARD_REMOVE = 103 };

static const char *way;

static void advise(char *start, size_t size, long advice)
{
	long result = SYS_madvise;

	if (strcmp(way, "madvise") == 0)
		result = madvise(start, size, (int)advice);
	else if (strcmp(way, "syscall") == 0)
		result = syscall(SYS_madvise, start, size, advice);
	else
		__asm__ volatile("syscall"
		                 : "+a"(result)
		                 : "D"(start), "S"(size), "d"(advice)
		                 : "rcx", "r11", "memory");
	if (result != 0)
		_exit(77);
}

static FRAME void churn(void)
{
	sigset_t mask;

	for (int i = 0; i < 100; i++) {
		void *volatile block = malloc(1000);
		free(block);
	}
	pthread_sigmask(SIG_BLOCK, NULL, &mask);
	require(sigismember(&mask, SIGSEGV) == (strcmp(way, "inline") != 0), "mask");
}

static FRAME void *in_thread(void *unused)
{
	churn();
	return NULL;
}

static void run_thread(char *stack, size_t size)
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	pthread_attr_setstack(&attributes, stack, size);
	require(pthread_create(&thread, &attributes, in_thread, NULL) == 0, "pthread_create");
	pthread_join(thread, NULL);
}

static void run_fiber(char *stack, size_t size)
{
	ucontext_t home, away;

	require(getcontext(&away) == 0, "getcontext");
	away.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = size };
	away.uc_link = &home;
	makecontext(&away, churn, 0);
	require(swapcontext(&home, &away) == 0, "swapcontext");
}

static void guard(char *pool)
{
	for (size_t i = 0; i < STACKS; i++)
		advise(pool + i * STACK, PAGE, GUARD_INSTALL);
}

static FRAME void afterwards(void)
{
	churn();
}

int main(int argc, char **argv)
{
	_Alignas(PAGE) char inside[STACKS * STACK];
	char *pool = strcmp(argv[1], "inside") == 0
	                 ? inside
	                 : mmap(NULL, sizeof inside, PROT_READ | PROT_WRITE,
	                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
	sigset_t mask;

	way = argv[2];
	sigemptyset(&mask);
	sigaddset(&mask, SIGSEGV);
	sigprocmask(strcmp(way, "inline") == 0 ? SIG_UNBLOCK : SIG_BLOCK, &mask, NULL);
	if (argc > 3)
		guard(pool);
	say("ready");
	await_input();
	churn();
	if (argc <= 3)
		guard(pool);
	for (size_t i = 0; i < STACKS; i++)
		(strcmp(argv[1], "threads") == 0 ? run_thread : run_fiber)(pool + i * STACK + PAGE,
		                                                           STACK - PAGE);
	advise(pool, sizeof inside, GUARD_REMOVE);
	afterwards();
	say("done");
	return 0;
}
