/* The kernel's cpu-clock timer for one thread. Each time that the thread has run for a period, the
 * kernel copies its registers, its stack and the kernel's own call chain into a ring. */
#pragma once

#include "module/snapshot.h"
#include "perf/ring.h"

/* As counter_init, for what the timers of a recording have in common. */
bool timer_counter_init(Counter *counter, int64_t interval_ns, GError **error);

typedef struct {
	Ring ring;          /* closing this ends the timer */
	int64_t counted_ns; /* up to the last sample that was read */
} CpuTimer;

/* The timer starts at once, and copies up to `stack_bytes` of each stack. If it `follows_fp`, the
 * kernel also goes up the frame pointers. False with errno set. */
bool timer_open(CpuTimer *timer, const Counter *counter, pid_t tid, size_t stack_bytes,
                bool follows_fp, size_t ring_bytes);

typedef struct {
	int64_t time_ns;
	int64_t cpu_ns;     /* since the last sample that was read; a period, unless some were lost */
	Snapshot *snapshot; /* without mappings; NULL if the thread has no user registers */
	GArray *kernel_frames; /* uint64_t, innermost first; NULL in user code */
} TimerSample;

/* The top of the stack that holds `sp`, above which nothing need be copied; 0 if unknown. */
typedef uint64_t (*StackTopFinder)(void *context, uint64_t sp);

/* Takes the next sample, which the caller then owns. False if there is none. */
bool timer_read(CpuTimer *timer, StackTopFinder find_top, void *context, TimerSample *sample);

/* Parses one whole PERF_RECORD_SAMPLE. `cpu_ns` is then the timer's total count. */
bool timer_parse(const uint8_t *record, size_t size, StackTopFinder find_top, void *context,
                 TimerSample *sample);
