/* The least that any ptrace sampler has to do, as a floor for benchmarks. Each millisecond it stops
 * every thread of a command, copies its registers and some of its stack, and resumes it. It keeps
 * nothing, does not ask which threads were running, and gives each a processor of its own.
 * usage: least_tracer COMMAND... */
#include <dirent.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "target.h"

#define SPIN_SECONDS 40e-6

enum { THREADS_MOST = 64, STACK_BYTES = 4096, INTERVAL_NS = 1000000, SECOND_NS = 1000000000 };
enum { FIRST_TICK = 100, LAST_TICK_FOR_THREADS = 250 }; /* by then the command has made them all */

static pid_t threads[THREADS_MOST];
static int thread_count;
static cpu_set_t cpus;

/* To the nth of our processors, counting round. */
static void pin(pid_t tid, int nth)
{
	int cpu = -1;
	cpu_set_t only;

	for (int left = nth % CPU_COUNT(&cpus); left >= 0; left -= CPU_ISSET(cpu, &cpus) != 0)
		cpu++;
	CPU_ZERO(&only);
	CPU_SET(cpu, &only);
	sched_setaffinity(tid, sizeof only, &only);
}

static void seize_new_threads(pid_t pid)
{
	char path[64];

	snprintf(path, sizeof path, "/proc/%d/task", pid);
	DIR *directory = opendir(path);

	require(directory != NULL, path);
	for (const struct dirent *entry = NULL; (entry = readdir(directory));) {
		pid_t tid = (pid_t)strtol(entry->d_name, NULL, 10);
		if (tid > 0 && thread_count < THREADS_MOST && ptrace(PTRACE_SEIZE, tid, NULL, NULL) == 0) {
			threads[thread_count++] = tid;
			pin(tid, thread_count);
		}
	}
	closedir(directory);
}

static void sample(pid_t tid)
{
	static char stack[STACK_BYTES];
	struct user_regs_struct registers = { 0 };

	ptrace(PTRACE_GETREGS, tid, NULL, &registers);
	process_vm_readv(tid, &(struct iovec){ stack, sizeof stack }, 1,
	                 &(struct iovec){ (void *)registers.rsp, sizeof stack }, 1, 0);
	ptrace(PTRACE_CONT, tid, NULL, NULL);
}

/* Spinning is quicker than being woken, as long as that takes no thread's processor. Returns
 * whether the command still runs. */
static int tick(pid_t pid)
{
	int awaited = 0, status = 0;

	for (int i = 0; i < thread_count; i++)
		awaited += ptrace(PTRACE_INTERRUPT, threads[i], NULL, NULL) == 0;
	for (double spin_end = thread_count < CPU_COUNT(&cpus) ? now() + SPIN_SECONDS : 0; awaited;) {
		pid_t tid = waitpid(-1, &status, __WALL | (now() < spin_end ? WNOHANG : 0));

		if (tid < 0 || (tid == pid && !WIFSTOPPED(status)))
			return 0;
		if (tid > 0 && WIFSTOPPED(status))
			sample(tid);
		awaited -= tid > 0;
	}
	return 1;
}

int main(int argc, char **argv)
{
	struct timespec due;

	require(argc > 1 && sched_getaffinity(0, sizeof cpus, &cpus) == 0, "usage");
	pid_t pid = fork();

	if (pid == 0) {
		execv(argv[1], argv + 1);
		_exit(127);
	}
	pin(0, 0);
	prctl(PR_SET_TIMERSLACK, 1UL);
	sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 }); /* as cgattach, if permitted */
	clock_gettime(CLOCK_MONOTONIC, &due);
	for (int ticks = 0; tick(pid); ticks++) {
		if (ticks >= FIRST_TICK && ticks <= LAST_TICK_FOR_THREADS)
			seize_new_threads(pid);
		require(ticks < FIRST_TICK || thread_count > 0, "seize");
		due.tv_sec += (due.tv_nsec + INTERVAL_NS) / SECOND_NS;
		due.tv_nsec = (due.tv_nsec + INTERVAL_NS) % SECOND_NS;
		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
	}
	return 0;
}
