/* Computes, with one cheap system call every PERIOD_US, and prints the true
 * percentage of its time spent in that call. With `fault`, a page fault instead.
 * With `varied`, the period is random around its mean. Otherwise each interrupt ends a period, so
 * that a timer with a fixed interval keeps finding the same part of the loop.
 * usage: skid PERIOD_US SECONDS [fault | varied]
 * Assumes only a steady time-stamp counter. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <x86intrin.h>

static volatile long sink;

__attribute__((noinline)) void compute(uint64_t ticks)
{
	for (uint64_t start = __rdtsc(); __rdtsc() - start < ticks;) {
	}
}

__attribute__((noinline)) void ask_kernel(void)
{
	sink = syscall(SYS_getppid);
}

/* Reading a fresh page faults, but maps the shared zero page and so costs no memory. */
__attribute__((noinline)) void touch_page(const volatile unsigned char *page)
{
	sink = *page;
}

/* What lies between two readings of the counter with nothing between them. */
static uint64_t reading_cost(void)
{
	uint64_t least = UINT64_MAX;
	for (int batch = 0; batch < 20; batch++) {
		uint64_t first = __rdtsc(), last = first;
		for (int i = 0; i < 100; i++)
			last = __rdtsc();
		least = last - first < least ? last - first : least;
	}
	return least / 100;
}

int main(int argc, char **argv)
{
	if (argc < 3)
		return 2;
	size_t span = 64ul << 30;
	const char *mode = argc > 3 ? argv[3] : "";
	int is_varied = strcmp(mode, "varied") == 0;
	unsigned char *page = strcmp(mode, "fault") == 0
	                          ? mmap(NULL, span, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
	                          : NULL;
	if (page == MAP_FAILED)
		return 1;
	if (page)
		madvise(page, span, MADV_NOHUGEPAGE);
	uint64_t start = __rdtsc();
	usleep(50000);
	double per_us = (__rdtsc() - start) / 50000.0;
	uint64_t period = strtod(argv[1], NULL) * per_us, total = strtod(argv[2], NULL) * 1e6 * per_us,
	         inside = 0, counted = 0, reading = reading_cost();
	for (uint64_t before = start = __rdtsc(); before - start < total;) {
		uint64_t work = is_varied ? period / 2 + (uint64_t)lrand48() % period : period;
		compute(work);
		uint64_t t = __rdtsc();
		if (page)
			touch_page(page += 4096);
		else
			ask_kernel();
		uint64_t after = __rdtsc();
		if (after - before < work + 8 * per_us) { /* longer means it was stopped or preempted */
			inside += after - t - reading;
			counted += after - before;
		}
		before = after;
	}
	printf("%.2f\n", 100.0 * inside / counted);
	return 0;
}
