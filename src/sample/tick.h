/* One tick: runs the sources in order, and paces the ticks by what they cost. */
#pragma once

#include "sample/capture/sampler_state.h"

/* Takes the tick, if it is due. */
void tick_run(Sampler *sampler);

/* Between ticks: does what the last one put off. Returns when to call again at the latest. */
int64_t tick_complete(Sampler *sampler);

/* Whether a thread that the last tick interrupted has yet to stop. */
bool tick_awaits_stops(const Sampler *sampler);
