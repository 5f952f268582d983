/* The source of samples of threads that sleep or wait for a CPU. It polls them in rotation through
 * /proc, for as long at each tick as the target can spare, and also decides which of them are
 * active. The kernel counts their time in each state, so they can be sampled far less often than
 * running threads without changing any total. */
#pragma once

#include "sample/capture/sampler_state.h"

/* At each tick. Returns whether its polls, if they `may_delay`, are to have their own wake-up. */
bool off_cpu_plan_poll(Sampler *sampler, bool may_delay);

/* Polls every thread that the ticks seldom get to, however long that takes. */
void off_cpu_catch_up(Sampler *sampler);

/* The wait that the thread is next seen in must not stand for the gap. */
void off_cpu_skip_gap(SampledThread *thread, int64_t gap_ns);
