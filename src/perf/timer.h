/* The kernel's cpu-clock timer for one thread. Each time that the thread has run for a period, the
 * kernel copies its registers, its stack and the kernel's own call chain into a ring. */
#pragma once

#include "module/snapshot.h"
#include "perf/counter.h"

/* What the timers of a recording have in common. */
typedef struct {
	struct perf_event_attr attributes;
	int anchor_fd; /* as a Counter's */
} TimerClass;

/* A refusal names its cause and the remedy. After one there is nothing to clear. */
bool timer_class_init(TimerClass *class, int64_t interval_ns, GError **error);
void timer_class_clear(TimerClass *class);

typedef struct CpuTimer CpuTimer;

/* It starts at once, and copies up to `stack_bytes` of each stack. NULL with errno set. */
CpuTimer *timer_new(const TimerClass *class, pid_t tid, size_t stack_bytes, size_t ring_bytes);
void timer_free(CpuTimer *timer);

/* The memory that it locks, and its descriptor. */
size_t timer_footprint(const CpuTimer *timer);
int timer_fd(const CpuTimer *timer);

/* Whether the kernel has ended it. */
bool timer_was_revoked(const CpuTimer *timer);

typedef struct {
	int64_t time_ns;
	int64_t cpu_ns;     /* since the last sample that was read; a period, unless some were lost */
	Snapshot *snapshot; /* without mappings; NULL if the thread has no user registers */
	GArray *kernel_frames; /* uint64_t, innermost first; NULL if it was in its own code */
} TimerSample;

/* The top of the stack that holds `sp`, above which nothing need be copied; 0 if unknown. */
typedef uint64_t (*StackTopFinder)(void *context, uint64_t sp);

bool timer_has_samples(const CpuTimer *timer);

/* Takes the next sample, which the caller then owns. False if there is none. */
bool timer_read(CpuTimer *timer, StackTopFinder find_top, void *context, TimerSample *sample);

/* The parser behind that, for the whole of one PERF_RECORD_SAMPLE. It gives the count of the timer
 * as `cpu_ns`. */
bool timer_parse(const uint8_t *record, size_t size, StackTopFinder find_top, void *context,
                 TimerSample *sample);
