/* Sums the probes of merged profiles, and the visits to their lines. */
#pragma once

#include "profile/merge/builds.h"

typedef struct {
	ProfileSum *sum;
	Builds *builds;
	GHashTable *names; /* a key table of indexes in `counts` */
	GArray *counts;
	uint32_t input;              /* the number of the current one, from 1 */
	double timed_calls, cost_ps; /* so far; the cost is summed over those calls */
} ProbeMerger;

ProbeMerger probe_merger_init(ProfileSum *sum, Builds *builds);
void probe_merger_clear(ProbeMerger *merger);

/* Call it for each input, with probes or without, once its locations are added. A probe becomes
 * partial if an input ran its module without it: that input's samples have calls in no count. */
void probe_merger_add(ProbeMerger *merger);
