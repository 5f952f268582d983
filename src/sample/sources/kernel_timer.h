/* The source of running samples that needs no stop: the kernel's own timer, through perf_event. It
 * serves under --kernel, and otherwise, where it is permitted, for threads on a CPU that we cannot
 * preempt. A thread without a timer is sampled by stops, as is one whose stack is deeper than the
 * kernel will copy. */
#pragma once

#include "sample/capture/sampler_state.h"

/* After each tick's polls: starts and ends the threads' timers. */
void kernel_timer_follow(Sampler *sampler);

/* Adds the thread's remaining samples to the batch, and ends its timer if it has one. */
void kernel_timer_drop(SampledThread *thread);
