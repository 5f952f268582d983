/* One thread calls `task` all the time. The other makes frames with `tick`, and in one of them
 * loads the library that is its argument. It prints the calls of `task`, and the CPU seconds of
 * each. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <unistd.h>

#include "target.h"

static atomic_bool is_over;

/* Apart, so that probes on the lines of `task` add nothing to speak of. */
static FRAME void compute(void)
{
	work(50000);
}

static FRAME void task(void)
{
	compute();
	__asm__ volatile("");
}

static FRAME void tick(const char *library)
{
	require(!library || dlopen(library, RTLD_NOW), "dlopen");
	usleep(5000);
}

static void *keep_working(void *unused)
{
	struct timespec used;
	long calls = 0;

	for (; !is_over; calls++)
		task();
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	printf("%ld %g\n", calls, ((double)used.tv_sec + (double)used.tv_nsec / 1e9) / (double)calls);
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	require(argc == 2 && pthread_create(&thread, NULL, keep_working, NULL) == 0, "pthread_create");
	for (int i = 0; i < 60; i++)
		tick(i == 30 ? argv[1] : NULL);
	is_over = true;
	return pthread_join(thread, NULL);
}
