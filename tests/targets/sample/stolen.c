/* BUSY threads spin DEPTH frames deep beside IDLE sleeping ones, with a system call every CALL_US
 * if that is given. It prints the percentage of their processors' time that they did not get (clock
 * gaps over 2 us), and the seconds of CPU time that it used. Subtract a bare run's percentage.
 * usage: stolen DEPTH IDLE SECONDS [BUSY [CALL_US]] */
#include <sched.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <x86intrin.h>

#include "target.h"

enum { BUSY_MOST = 64 };

static uint64_t gap, call_period, start, end;
static _Atomic uint64_t had;
static int depth;

FRAME void watch_clock(void)
{
	uint64_t last = __rdtsc(), called = last, own = 0;

	while (last < end) {
		uint64_t tick = __rdtsc();

		own += tick - last <= gap && last >= start ? tick - last : 0;
		last = tick;
		if (call_period && tick - called > call_period) {
			syscall(SYS_getppid);
			called = tick;
		}
	}
	had += own;
}

FRAME int descend(int left)
{
	volatile char frame[128];

	frame[0] = (char)left;
	if (left)
		descend(left - 1);
	else
		watch_clock();
	return frame[0];
}

static void *spinner(void *unused)
{
	descend(depth);
	return unused;
}

FRAME void *sleeper(void *unused)
{
	for (;;)
		pause();
	return unused;
}

static double ticks_per_us(void)
{
	double from = now();
	uint64_t first = __rdtsc();

	usleep(200000);
	return (__rdtsc() - first) / (now() - from) / 1e6;
}

int main(int argc, char **argv)
{
	long busy = argc > 4 ? strtol(argv[4], NULL, 10) : 1;
	pthread_t threads[BUSY_MOST];
	cpu_set_t cpus;

	require(argc >= 4 && busy <= BUSY_MOST && sched_getaffinity(0, sizeof cpus, &cpus) == 0,
	        "usage");
	depth = (int)strtol(argv[1], NULL, 10);
	for (long i = strtol(argv[2], NULL, 10); i > 0; i--)
		start_thread(sleeper, NULL);
	double per_us = ticks_per_us();

	gap = 2 * per_us;
	call_period = argc > 5 ? strtod(argv[5], NULL) * per_us : 0;
	start = __rdtsc() + (busy > 1 ? 50000 * per_us : 0); /* once they are spread out */
	end = start + strtod(argv[3], NULL) * 1e6 * per_us;
	for (long i = 1; i < busy; i++)
		threads[i] = start_thread(spinner, NULL);
	spinner(NULL);
	for (long i = 1; i < busy; i++)
		pthread_join(threads[i], NULL);
	double available = (double)(end - start) * (busy < CPU_COUNT(&cpus) ? busy : CPU_COUNT(&cpus));

	printf("%.2f %.4f\n", 100 - 100 * had / available, (double)clock() / CLOCKS_PER_SEC);
	return 0;
}
