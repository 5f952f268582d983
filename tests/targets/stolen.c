/* Spins DEPTH frames deep beside IDLE sleeping threads and prints the
 * percentage of its time taken from it (clock gaps over about 2 us).
 * Subtract a bare run's figure. usage: stolen DEPTH IDLE SECONDS */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <x86intrin.h>

static double per_us, seconds;

__attribute__((noinline)) void watch_clock(void)
{
	uint64_t start = __rdtsc(), last = start, lost = 0;
	uint64_t gap = 2 * per_us, total = seconds * 1e6 * per_us;
	while (last - start < total) {
		uint64_t t = __rdtsc();
		if (t - last > gap)
			lost += t - last;
		last = t;
	}
	printf("%.2f\n", 100.0 * lost / (last - start));
}

__attribute__((noinline)) int descend(int depth)
{
	volatile char frame[128];
	frame[0] = depth;
	if (depth)
		descend(depth - 1);
	else
		watch_clock();
	return frame[0];
}

__attribute__((noinline)) void *sleeper(void *unused)
{
	for (;;)
		pause();
	return unused;
}

int main(int argc, char **argv)
{
	if (argc != 4)
		return 2;
	seconds = strtod(argv[3], NULL);
	pthread_t thread;
	for (int i = (int)strtol(argv[2], NULL, 10); i > 0; i--)
		if (pthread_create(&thread, NULL, sleeper, NULL))
			return 1;
	uint64_t start = __rdtsc();
	usleep(200000);
	per_us = (__rdtsc() - start) / 200000.0;
	descend((int)strtol(argv[1], NULL, 10));
	return 0;
}
