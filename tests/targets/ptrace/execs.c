/* A chain of execs, every third from a thread that is not the leader. Built twice, with different
 * names for WORK at the same address. usage: execs COUNT OTHER-BUILD */
#include "target.h"

#ifndef WORK
#define WORK first_work
#endif

static char **arguments;
static long left;

static FRAME void WORK(void)
{
	for (CpuBudget budget = cpu_budget(0.001); budget_lasts(&budget);)
		work(200);
}

static void *exec_next(void *unused)
{
	char count[32];

	snprintf(count, sizeof count, "%ld", left - 1);
	execl(arguments[2], arguments[2], count, arguments[0], NULL);
	require(0, "exec");
	return unused;
}

int main(int argc, char **argv)
{
	require(argc == 3, "usage");
	arguments = argv;
	left = strtol(argv[1], NULL, 10);
	WORK();
	if (left > 0 && left % 3 == 0)
		pthread_join(start_thread(exec_next, NULL), NULL);
	else if (left > 0)
		exec_next(NULL);
	return 0;
}
