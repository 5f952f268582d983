/* The source of running samples that needs no stop: the kernel's own timer, through perf_event.
 * It serves under --kernel, and otherwise, where it is permitted, for threads on a CPU that we
 * cannot take. A thread without a timer is sampled by stops, as is one whose stack is deeper
 * than the kernel will copy. */
#pragma once

#include "sample/capture/roster.h"

typedef struct Timers Timers;

Timers *timers_new(const SampleOptions *options);
void timers_free(Timers *timers);

/* Hands on the samples that have come. */
void timers_drain(Sampler *sampler);
void timers_drain_process(const SampledProcess *process);

/* Once a tick: starts and ends the timers of the threads. */
void timers_follow(Sampler *sampler);

/* For how many intervals the timers can be left alone; 0 if an active thread has none. */
int64_t timers_stride(const Sampler *sampler);

/* Hands on the rest of a thread's samples, and ends its timer. */
void timers_drop(SampledThread *thread);
void timers_drop_all(Sampler *sampler);
