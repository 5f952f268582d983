/* Follows how the kernel splits the target's CPU time into user and system time. */
#pragma once

#include "sample/capture/roster.h"

/* For a thread that ran before sampling began: leaves out its time so far, and its process's. */
void cpu_times_skip(SampledThread *thread);

/* Adds to the batch what has been used since the last call: by everything that is traced, or by a
 * thread that is about to be removed. */
void cpu_times_collect(Sampler *sampler);
void cpu_times_collect_last(SampledThread *thread);
