/* Says "ready", then carries out each line of input, "ORDER [NUMBER]", and says "ok". It exits
 * with 99 if a result is wrong, or if its handling of SIGTRAP has changed.
 * usage: obedient [LIBRARY] */
#include <dlfcn.h>
#include <semaphore.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "assembly.h"
#include "target.h"

enum { THREADS = 8, WORKERS = 3, PARKED = 3 };

static char **arguments;
static void *library = RTLD_DEFAULT;
static void serve(void);

static FRAME long counted(long n)
{
	return n * 1000003 + 1;
}

static FRAME void call(long times)
{
	for (long n = 0; n < times; n++)
		require(counted(n) == n * 1000003 + 1, "counted");
}

static long calls_each;

static void *call_in_thread(void *unused)
{
	call(calls_each);
	return NULL;
}

static void call_in_threads(long times)
{
	pthread_t threads[THREADS];

	calls_each = times;
	for (int i = 0; i < THREADS; i++)
		threads[i] = start_thread(call_in_thread, NULL);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
}

/* Load: threads that spend most of their time in the bytes that probes replace. */

long busy_short_steps(long n);
__asm__(ASSEMBLY(busy_short_steps,
                 PUSH_RBX "pause; mov %edi, %ebx; lea 1(%rbx), %eax; pause;" POP_RBX "ret"));

static FRAME long busy_recursion(long depth)
{
	return depth ? busy_short_steps(busy_recursion(depth - 1)) : 0;
}

static FRAME void busy_handler(int number)
{
	require(busy_recursion(20) == 20, "handler");
}

static pthread_t workers[WORKERS];
static atomic_long laps[WORKERS];
static atomic_int worker_ids[WORKERS], hired, resting;

static FRAME void *labour(void *unused)
{
	int index = hired++;

	worker_ids[index] = gettid();
	while (!resting) {
		for (long n = 0; n < 200; n++)
			require(busy_recursion(n % 8) == n % 8, "busy_recursion");
		tgkill(getpid(), worker_ids[++laps[index] % WORKERS], SIGUSR2);
		usleep(50); /* so that the tracer gets a CPU soon */
	}
	return NULL;
}

static void load(long unused)
{
	sigaction(SIGUSR2, &(struct sigaction){ .sa_handler = busy_handler }, NULL);
	for (int i = 0; i < WORKERS; i++)
		workers[i] = start_thread(labour, NULL);
}

static void await_laps(long count)
{
	for (int i = 0; i < WORKERS; i++)
		for (long goal = laps[i] + count; laps[i] < goal;)
			usleep(100);
}

static void rest(long unused)
{
	resting = 1;
	for (int i = 0; i < WORKERS; i++)
		pthread_join(workers[i], NULL);
}

/* Parking: threads that will go on from within a function's first five bytes, by way of a system
 * call's end, a return address, and a signal frame. */

long parks_in_kernel(long fd, void *byte, long size);
long parks_in_callee(void (*callee)(void));
long parks_in_handler(long tid, long number, long unused, long call);
/* clang-format off */
__asm__(
	ASSEMBLY(parks_in_kernel, "xor %eax, %eax; syscall; nop; add $41, %rax; ret")
	ASSEMBLY(parks_in_callee, PUSH_RBX "call *%rdi;" POP_RBX "mov $42, %eax; ret")
	ASSEMBLY(parks_in_handler, "mov %ecx, %eax; syscall; nop; add $42, %rax; ret"));
/* clang-format on */

static int gate[2];
static pthread_t parked[PARKED];
static sem_t parking;

static void wait_at_gate(void)
{
	char byte = 0;

	sem_post(&parking);
	require(read(gate[0], &byte, 1) == 1, "gate");
}

static void wait_in_handler(int number)
{
	wait_at_gate();
}

static void *park_in_kernel(void *unused)
{
	char byte = 0;

	sem_post(&parking);
	require(parks_in_kernel(gate[0], &byte, 1) == 42, "parks_in_kernel");
	return NULL;
}

static void *park_in_callee(void *unused)
{
	require(parks_in_callee(wait_at_gate) == 42, "parks_in_callee");
	return NULL;
}

static void *park_in_handler(void *unused)
{
	require(parks_in_handler(gettid(), SIGUSR1, 0, SYS_tkill) == 42, "parks_in_handler");
	return NULL;
}

static void park(long unused)
{
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = wait_in_handler }, NULL);
	require(pipe(gate) == 0 && sem_init(&parking, 0, 0) == 0, "pipe");
	parked[0] = start_thread(park_in_kernel, NULL);
	parked[1] = start_thread(park_in_callee, NULL);
	parked[2] = start_thread(park_in_handler, NULL);
	for (int i = 0; i < PARKED; i++)
		require(sem_wait(&parking) == 0, "sem_wait");
}

static void release(long unused)
{
	require(write(gate[1], "abc", PARKED) == PARKED, "write");
	for (int i = 0; i < PARKED; i++)
		pthread_join(parked[i], NULL);
}

/* Children, each made inside a function that can be probed. */

static void reap(pid_t child)
{
	int status = 0;

	require(waitpid(child, &status, 0) == child && status == 0, "child");
}

static FRAME pid_t makes_fork(void)
{
	pid_t child = fork();

	require(child >= 0, "fork");
	return child;
}

/* The child takes the orders, up to "exit". */
static void hand_to_child(long unused)
{
	pid_t child = makes_fork();

	if (child == 0) {
		say("ok");
		serve();
	}
	reap(child);
}

static FRAME void makes_vfork(long times)
{
	pid_t child = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */

	if (child == 0) {
		call(times); /* NOLINT(clang-analyzer-unix.Vfork) */
		_exit(0);
	}
	reap(child);
}

static FRAME void makes_spawn(long unused)
{
	pid_t child = 0;

	require(posix_spawnp(&child, "true", NULL, NULL, (char *[]){ "true", NULL }, environ) == 0,
	        "posix_spawn");
	reap(child);
}

static void exec_again(long unused)
{
	require(execv(arguments[0], arguments) == 0, "execv");
}

static void leave(long status)
{
	exit((int)status);
}

static void crash(long unused)
{
	raise(SIGKILL);
}

static void open_library(long unused)
{
	library = dlopen(arguments[1], RTLD_NOW);
	require(library != NULL, "dlopen");
}

static void use_library(long times)
{
	void (*function)(void) = (void (*)(void))dlsym(library, "in_library");

	require(function != NULL, "dlsym");
	while (times-- > 0)
		function();
}

static void close_library(long unused)
{
	require(dlclose(library) == 0 && !dlopen(arguments[1], RTLD_NOW | RTLD_NOLOAD), "dlclose");
}

static FRAME void begin(long unused)
{
	call(1);
}

static FRAME void end(long unused)
{
	call(1);
}

static void on_trap(int number)
{
	_exit(99);
}

/* The kernel resets the handler and unblocks the signal when a trap finds it blocked. */
static void check_trap(void)
{
	struct sigaction action;
	sigset_t blocked;

	sigaction(SIGTRAP, NULL, &action);
	pthread_sigmask(SIG_BLOCK, NULL, &blocked);
	require(action.sa_handler == on_trap && sigismember(&blocked, SIGTRAP), "SIGTRAP");
}

static void carry_out(char *line)
{
	static const Order orders[] = {
		{ "call", call },         { "threads", call_in_threads },
		{ "load", load },         { "laps", await_laps },
		{ "rest", rest },         { "park", park },
		{ "release", release },   { "fork", hand_to_child },
		{ "vfork", makes_vfork }, { "spawn", makes_spawn },
		{ "exec", exec_again },   { "exit", leave },
		{ "crash", crash },       { "open", open_library },
		{ "use", use_library },   { "close", close_library },
		{ "begin", begin },       { "end", end },
	};

	run_order(orders, COUNT(orders), line);
}

static void serve(void)
{
	char line[64];

	while (fgets(line, sizeof line, stdin)) {
		carry_out(line);
		check_trap();
		say("ok");
	}
	require(!ferror(stdin), "read");
	exit(0);
}

int main(int argc, char **argv)
{
	sigset_t trap;

	arguments = argv;
	setvbuf(stdin, NULL, _IONBF, 0); /* a child or the next program reads on */
	signal(SIGTRAP, on_trap);
	sigemptyset(&trap);
	sigaddset(&trap, SIGTRAP);
	pthread_sigmask(SIG_BLOCK, &trap, NULL);
	say("ready");
	serve();
}
