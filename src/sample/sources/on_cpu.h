/* The source of running samples that samples processors, not threads. At each tick it preempts
 * every CPU that the target uses, searches for the thread that it has displaced there
 * (preemption.h), and stops only that one. */
#pragma once

#include "sample/capture/sampler_state.h"

/* These decide whether the next tick has a search, and arm the preempt threads for it: once the
 * first tick is scheduled, and at the end of each. The third is for a tick that is left out. */
void on_cpu_start(Sampler *sampler);
void on_cpu_plan_tick(Sampler *sampler);
void on_cpu_cancel_tick(Sampler *sampler);

/* For a thread that has run: finds out on which CPU, unless the search covers them all. */
void on_cpu_locate(SampledThread *thread);

/* Whether that CPU can hardly ever be searched. Only during a tick. */
bool on_cpu_is_out_of_reach(const Sampler *sampler, int cpu);
