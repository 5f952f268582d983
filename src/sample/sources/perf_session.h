/* The source of samples for --event. It gives each thread a perf stream for each event, shares out
 * locked memory among their rings, and turns their samples into captures. */
#pragma once

#include "sample/capture/sampler_state.h"

/* One of our threads got `cpu`, and so may have caused a context switch of the target's. */
void perf_session_note_preemption(Sampler *sampler, int cpu, int64_t time_ns);

/* Stops counting, adds the remaining events to the batch, and closes every stream. */
void perf_session_drop_all(Sampler *sampler);
