/* Known call and allocation counts, in each of 4 threads: tiny N times,
 * allocate N/100 times (64 bytes, freed), leak 10 times (1000 bytes, kept).
 * usage: calls N [stop]. With `stop` it first stops itself, for a test to attach. */
#include <signal.h>

#include "target.h"

static long rounds;
static _Thread_local void *volatile kept;
static _Thread_local volatile long sink;

__attribute__((noinline)) void tiny(long i)
{
	sink += i * 3;
}

__attribute__((noinline)) void allocate(void)
{
	kept = malloc(64);
	free(kept);
	sink++;
}

__attribute__((noinline)) void leak(void)
{
	kept = malloc(1000);
}

static void *worker(void *unused)
{
	for (long i = 0; i < rounds; i++) {
		tiny(i);
		if (i % 100 == 0)
			allocate();
	}
	for (int i = 0; i < 10; i++)
		leak();
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t threads[4];

	rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 1000000;
	if (argc > 2)
		raise(SIGSTOP);
	for (size_t i = 0; i < COUNT(threads); i++)
		threads[i] = start_thread(worker, NULL);
	for (size_t i = 0; i < COUNT(threads); i++)
		pthread_join(threads[i], NULL);
	return 0;
}
