/* Follows how the kernel splits the target's CPU time into user and system time. */
#pragma once

#include "sample/capture/sampler_state.h"

/* For a thread that ran before sampling began: leaves out its time so far, and its process's. */
void cpu_times_skip(SampledThread *thread);

/* These add the times gained to the batch: at a checkpoint, and at a thread's end. */
void cpu_times_collect(Sampler *sampler);
void cpu_times_collect_last(SampledThread *thread, TraceeFate fate);
