/* Prints the CPU time of a call of `probed`, in nanoseconds, as the calling threads see it.
 * usage: call_cost THREADS CALLS_EACH */
#include <stdatomic.h>

#include "target.h"

static long calls_each;
static atomic_long spent_ns;
static pthread_barrier_t line_up;
static _Thread_local volatile long sink;

static FRAME void probed(long n)
{
	sink += n * 3;
}

static void *call(void *unused)
{
	pthread_barrier_wait(&line_up);
	double began = seconds_on(CLOCK_THREAD_CPUTIME_ID);
	for (long n = 0; n < calls_each; n++)
		probed(n);
	spent_ns += (long)((seconds_on(CLOCK_THREAD_CPUTIME_ID) - began) * 1e9);
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t threads[64];

	require(argc == 3, "usage");
	size_t count = strtoul(argv[1], NULL, 10);
	calls_each = strtol(argv[2], NULL, 10);
	require(count > 0 && count <= COUNT(threads), "usage");
	pthread_barrier_init(&line_up, NULL, (unsigned)count);
	for (size_t i = 0; i < count; i++)
		threads[i] = start_thread(call, NULL);
	for (size_t i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	printf("%.3f\n", (double)spent_ns / (double)count / (double)calls_each);
	return 0;
}
