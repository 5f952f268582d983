/* Takes its arguments as steps. A step that starts the program anew hands on the rest of them.
 *   NUMBER       keeps a block of that many bytes
 *   work         computes for a while
 *   wait         says "ready", and waits for a line
 *   exec, thread execs, the latter from a thread that is not the leader
 *   fork, spawn  has a child do the rest, and waits for it. Only the second child execs. */
#include <spawn.h>
#include <sys/wait.h>

#include "target.h"

static void *volatile kept;
static char **rest; /* with the program's path before them */

FRAME static void keep(size_t size)
{
	kept = malloc(size);
}

FRAME static void compute(void)
{
	for (CpuBudget budget = cpu_budget(0.05); budget_lasts(&budget);)
		work(200);
}

static void *exec_rest(void *unused)
{
	require(execv(rest[0], rest) == 0, "exec");
	return unused;
}

static void exit_after(pid_t child)
{
	int status = 0;

	require(child > 0 && waitpid(child, &status, 0) == child && status == 0, "child");
	_exit(0);
}

FRAME static void take(const char *step)
{
	pid_t child = 0;

	if (strcmp(step, "work") == 0) {
		compute();
	} else if (strcmp(step, "wait") == 0) {
		require(write(STDOUT_FILENO, "ready\n", strlen("ready\n")) > 0, "write");
		await_input();
	} else if (strcmp(step, "exec") == 0) {
		exec_rest(NULL);
	} else if (strcmp(step, "thread") == 0) {
		pthread_join(start_thread(exec_rest, NULL), NULL);
	} else if (strcmp(step, "spawn") == 0) {
		exit_after(posix_spawn(&child, rest[0], NULL, NULL, rest, environ) == 0 ? child : -1);
	} else if (strcmp(step, "fork") != 0) {
		keep(strtoul(step, NULL, 10));
	} else if ((child = fork()) != 0) {
		exit_after(child);
	}
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		const char *step = argv[i];

		rest = &argv[i];
		rest[0] = argv[0];
		take(step);
	}
	return 0;
}
