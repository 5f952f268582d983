/* Times a blocking call, and measures how much of that time a busy machine can account for: the
 * kernel's count of how long the caller and its tracer waited for a CPU, and the hypervisor's steal
 * time. assert_on_time() in tests/helpers/starvation.py judges the lines that this prints. */
#pragma once

#include <dirent.h>
#include <stdbool.h>

#include "target.h"

typedef struct {
	pid_t tracer; /* 0 if there was none at the start */
	double began, withheld_before;
} Stopwatch;

/* The number that is word INDEX of the first line with PREFIX, or 0 if the file is gone. */
static inline double number_in(const char *path, const char *prefix, int index)
{
	FILE *file = fopen(path, "re");
	char line[512];
	double number = 0;

	while (file && fgets(line, sizeof line, file)) {
		if (strncmp(line, prefix, strlen(prefix)) != 0)
			continue;
		char *rest = line + strlen(prefix);
		for (int i = 0; i <= index; i++)
			number = strtod(rest, &rest);
		break;
	}
	if (file)
		fclose(file);
	return number;
}

/* The seconds for which a thread has been runnable without a CPU. */
static inline double run_queue_s(pid_t tid)
{
	char path[64];

	snprintf(path, sizeof path, "/proc/%d/schedstat", tid);
	return number_in(path, "", 1) / 1e9;
}

static inline pid_t current_tracer(void)
{
	return (pid_t)number_in("/proc/thread-self/status", "TracerPid:", 0);
}

static inline double withheld_s(pid_t tracer)
{
	double sum =
	    run_queue_s(gettid()) + number_in("/proc/stat", "cpu ", 7) / (double)sysconf(_SC_CLK_TCK);
	char path[64];

	snprintf(path, sizeof path, "/proc/%d/task", tracer);
	DIR *threads = opendir(path);
	if (!threads)
		return sum;
	for (const struct dirent *entry = readdir(threads); entry; entry = readdir(threads))
		sum += run_queue_s((pid_t)strtol(entry->d_name, NULL, 10));
	closedir(threads);
	return sum;
}

/* Socket timeouts count from the last kernel tick, which is overdue if a hypervisor has taken the
 * CPU that keeps time. The stopwatch then starts from when that tick was due. */
static inline Stopwatch stopwatch_start(void)
{
	Stopwatch watch = { .tracer = current_tracer() };
	struct timespec tick;

	watch.withheld_before = withheld_s(watch.tracer);
	clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
	double tick_due = seconds_on(CLOCK_MONOTONIC_COARSE) + (double)tick.tv_nsec / 1e9;
	watch.began = now();
	if (tick_due < watch.began)
		watch.began = tick_due;
	return watch;
}

/* Prints NAME, "right" or "wrong", the milliseconds taken, and those withheld. `waker_queued_s` is
 * the run-queue time of the thread whose job it was to end the call, if there is one. */
static inline void stopwatch_report(const Stopwatch *watch, const char *name, bool right,
                                    double waker_queued_s)
{
	double taken = now() - watch->began;
	double withheld = withheld_s(watch->tracer) - watch->withheld_before + waker_queued_s;

	/* A tracer that has left takes its counters along, and docs/safety.md lets a call that it had
	 * restarted be late. */
	if (watch->tracer != 0 && current_tracer() != watch->tracer)
		withheld = taken;
	printf("%s %s %.0f %.0f\n", name, right ? "right" : "wrong", taken * 1e3, withheld * 1e3);
	fflush(stdout);
}
