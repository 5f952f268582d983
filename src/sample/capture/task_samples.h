/* What the sampler has found of a process's tasks, such as goroutines. */
#pragma once

#include "lang/base/task.h"

/* The waits of all tasks at one place, during a span of time. For `dump`, one task in any state. */
typedef struct {
	TaskPlace *place; /* holds a reference */
	int64_t from_ns, to_ns;
	int64_t waited_ns;
	uint32_t count;
	uint64_t id; /* only for `dump`, where `waited_ns` is a lower bound */
	pid_t tid;
} TaskSample;

static inline void task_sample_clear(void *sample)
{
	task_place_unref(((TaskSample *)sample)->place);
}

static inline GArray *task_samples_new(void)
{
	GArray *samples = g_array_new(FALSE, FALSE, sizeof(TaskSample));

	g_array_set_clear_func(samples, task_sample_clear);
	return samples;
}
