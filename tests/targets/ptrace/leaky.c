/* For a build with a sanitizer. Beside a busy thread and a sleeping one, it works, has its leaks
 * checked, works again, leaks 123 bytes if asked to, and exits with status 7.
 * usage: leaky tidy|leak|brief|fork|attach */
#include <sanitizer/lsan_interface.h>
#include <sys/wait.h>

#include "target.h"

static void *volatile kept;

static void *compute(void *unused)
{
	spin(1e9);
	return unused;
}

static void *doze(void *unused)
{
	await_input();
	pause();
	return unused;
}

static FRAME void *leak(void *unused)
{
	kept = malloc(123);
	kept = NULL;
	return unused;
}

static FRAME void before_check(void)
{
	for (CpuBudget budget = cpu_budget(0.15); budget_lasts(&budget);)
		work(200);
}

static FRAME void after_check(void)
{
	for (CpuBudget budget = cpu_budget(0.15); budget_lasts(&budget);)
		work(200);
}

int main(int argc, char **argv)
{
	int status = 0;

	require(argc == 2, "usage");
	if (strcmp(argv[1], "attach") == 0) {
		say("ready");
		await_input();
	}
	if (strcmp(argv[1], "fork") == 0 && fork() > 0) {
		wait(&status);
		printf("the child's status is %d\n", WEXITSTATUS(status));
		return 7;
	}
	if (strcmp(argv[1], "brief") != 0) {
		start_thread(compute, NULL);
		start_thread(doze, NULL);
		before_check();
		printf("leaks so far: %d\n", __lsan_do_recoverable_leak_check());
		after_check();
	}
	if (strcmp(argv[1], "tidy") != 0) /* in a thread, so that no stale pointer stays on a stack */
		pthread_join(start_thread(leak, NULL), NULL);
	say("done");
	return 7;
}
