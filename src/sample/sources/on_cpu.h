/* The source of running samples that samples processors, not threads. At each tick it preempts
 * every CPU that the target uses, searches for the thread that it has displaced there
 * (preemption.h), and stops only that one. */
#pragma once

#include "sample/capture/sampler_state.h"

/* For a thread that has run: finds out on which CPU, unless the search covers them all. */
void on_cpu_locate(SampledThread *thread);

/* Whether that CPU can hardly ever be searched. Only during a tick. */
bool on_cpu_is_out_of_reach(const Sampler *sampler, int cpu);
