/* The source that reads the counters of garbage collectors, and adds their collections to the
 * batch. These two leave out the collections of a gap. */
#pragma once

#include "sample/capture/sampler_state.h"

void gc_counters_begin_gap(Sampler *sampler);
void gc_counters_end_gap(Sampler *sampler);
