/* What the programs that tests profile have in common. */
#pragma once

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* A function that stays a frame of its own, under its own name. */
#ifdef __clang__
#define FRAME __attribute__((noinline, disable_tail_calls))
#else
#define FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#endif
#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

static inline void require(int condition, const char *what)
{
	if (!condition) {
		perror(what);
		_exit(99);
	}
}

static inline double seconds_on(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static inline double now(void)
{
	return seconds_on(CLOCK_MONOTONIC);
}

ALWAYS_INLINE void work(long rounds)
{
	for (long i = 0; i < rounds; i++)
		__asm__ volatile("pause" ::: "memory");
}

/* Computes in the calling function, without entering the kernel. */
ALWAYS_INLINE void spin(double seconds)
{
	for (double end = now() + seconds; now() < end;)
		work(200);
}

/* A span of CPU time, which yields as many samples on a busy machine as on an idle one. */
typedef struct {
	double cpu_end, next_check;
} CpuBudget;

static inline CpuBudget cpu_budget(double seconds)
{
	return (CpuBudget){ seconds_on(CLOCK_THREAD_CPUTIME_ID) + seconds, now() + seconds };
}

/* Reading the CPU clock enters the kernel, so it is read only when the budget may be spent. */
ALWAYS_INLINE int budget_lasts(CpuBudget *budget)
{
	if (now() < budget->next_check)
		return 1;
	double left = budget->cpu_end - seconds_on(CLOCK_THREAD_CPUTIME_ID);
	budget->next_check = now() + left;
	return left > 0;
}

static inline void say(const char *line)
{
	puts(line);
	fflush(stdout);
}

/* Blocks until the test writes a line or closes our input. */
ALWAYS_INLINE void await_input(void)
{
	char byte = 0;

	require(read(STDIN_FILENO, &byte, 1) >= 0, "read");
}

/* As await_input, but returns 0 at once if no input is there yet. */
static inline int take_input(void)
{
	struct pollfd input = { STDIN_FILENO, POLLIN, 0 };

	if (poll(&input, 1, 0) <= 0)
		return 0;
	await_input();
	return 1;
}

static inline pthread_t start_thread(void *(*run)(void *), const char *name)
{
	pthread_t thread;
	pthread_attr_t attributes;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, (size_t)128 << 10);
	errno = pthread_create(&thread, &attributes, run, NULL);
	require(errno == 0, "pthread_create");
	if (name)
		pthread_setname_np(thread, name);
	return thread;
}

/* usage: PROGRAM MODE [NUMBER [NUMBER]] */
typedef struct {
	const char *name;
	void (*run)(double first, double second);
} Mode;

ALWAYS_INLINE int run_mode(const Mode *modes, size_t count, int argc, char **argv)
{
	for (size_t i = 0; argc > 1 && i < count; i++) {
		if (strcmp(argv[1], modes[i].name) == 0) {
			modes[i].run(argc > 2 ? strtod(argv[2], NULL) : 0,
			             argc > 3 ? strtod(argv[3], NULL) : 0);
			return 0;
		}
	}
	return 98;
}

/* A line of input to a target that a test drives: NAME [NUMBER] */
typedef struct {
	const char *name;
	void (*run)(long number);
} Order;

ALWAYS_INLINE void run_order(const Order *orders, size_t count, char *line)
{
	const char *name = strsep(&line, " \n");

	for (size_t i = 0; i < count; i++) {
		if (strcmp(name, orders[i].name) == 0) {
			orders[i].run(line ? strtol(line, NULL, 10) : 0);
			return;
		}
	}
	_exit(98);
}
