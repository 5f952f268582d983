/* Embeds CPython, and shuts it down while another thread is held in the midst of the agent's copy
 * of its frames. Then it makes those unreadable and starts Python again, and the thread allocates
 * on. The thread blocks SIGSEGV, which a fault would unblock even if a tracer skipped it.
 *
 * usage: shuts_down LIBRARY
 *
 * It waits for a line before it looks for a copy, and for another before it shuts down. */
#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "target.h"

#define CALL(type, name, ...) ((type(*)())dlsym(RTLD_DEFAULT, name))(__VA_ARGS__)

enum { POOL_BYTES = 1 << 20, CHUNK_BYTES = 16 << 10, HOLD_MS = 100 };

static char *pool, *pool_top; /* of the other thread's frames */
static _Thread_local int is_main;
static pthread_t worker;
static sem_t started, interrupted;
static atomic_int is_held, is_ending, may_resume, must_end, allocations;

/* From 3.11 frames lie in small chunks from the arenas' allocator. */
static void *take_arena(void *context, size_t size)
{
	return is_main || size > CHUNK_BYTES ? calloc(1, size) : (pool_top += size) - size;
}

static void keep_arena(void *context, void *arena, size_t size)
{
}

/* The agent reads with lodsq, and nothing else here does. */
static void hold_in_copy(int signal, siginfo_t *info, void *context)
{
	const greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
	const unsigned char *code = (void *)registers[REG_RIP];
	char *from = (char *)registers[REG_RSI];

	is_held = code[0] == 0x48 && code[1] == 0xad && from >= pool && from < pool_top;
	sem_post(&interrupted);
	while (is_held && !may_resume && !is_ending)
		usleep(1000);
	for (double end = now() + HOLD_MS / 1e3; is_held && !may_resume && now() < end;)
		usleep(1000);
}

/* The script calls this by ctypes, which releases the GIL. */
void allocate(void);

void allocate(void)
{
	sigset_t mask;

	sigemptyset(&mask);
	sigaddset(&mask, SIGSEGV);
	pthread_sigmask(SIG_BLOCK, &mask, NULL);
	worker = pthread_self();
	sem_post(&started);
	for (; !must_end; allocations++) {
		void *volatile block = malloc(64 << 10);

		free(block);
	}
	pthread_sigmask(SIG_BLOCK, NULL, &mask);
	_exit(sigismember(&mask, SIGSEGV) ? 0 : 3);
}

static void await_line(void)
{
	puts("ready");
	fflush(stdout);
	getchar();
}

int main(int argc, char **argv)
{
	void *allocator[] = { NULL, take_arena, keep_arena };

	is_main = 1;
	if (!dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL))
		return 1;
	pool = pool_top = mmap(NULL, POOL_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
	CALL(void, "PyObject_SetArenaAllocator", allocator);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_sigaction = hold_in_copy, .sa_flags = SA_SIGINFO },
	          NULL);
	CALL(void, "Py_Initialize");
	CALL(int, "PyRun_SimpleString",
	     "import _thread, ctypes\n"
	     "def descend(depth):\n"
	     "    descend(depth - 1) if depth else ctypes.CDLL(None).allocate()\n"
	     "_thread.start_new_thread(descend, (500,))\n");
	void *state = CALL(void *, "PyEval_SaveThread");

	sem_wait(&started);
	CALL(void, "PyEval_RestoreThread", state);
	await_line();
	while (!is_held) {
		pthread_kill(worker, SIGUSR1);
		sem_wait(&interrupted);
		for (int before = allocations; !is_held && allocations == before;)
			usleep(50);
	}
	await_line();
	is_ending = 1;
	CALL(void, "Py_Finalize");
	mprotect(pool, POOL_BYTES, PROT_NONE);
	CALL(void, "Py_Initialize");
	may_resume = 1;
	for (int before = allocations; allocations < before + 10;)
		usleep(50);
	must_end = 1;
	pause();
}
