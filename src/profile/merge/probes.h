/* Sums the probes of merged profiles, and the visits to their lines. */
#pragma once

#include "profile/merge/builds.h"

typedef struct ProbeMerger ProbeMerger;

ProbeMerger *probe_merger_new(ProfileSum *sum, Builds *builds);
void probe_merger_free(ProbeMerger *merger);

/* Call it for each input, with probes or without, once its locations are added. A probe becomes
 * partial if an input ran its module without it: that input's samples have calls in no count. */
void probe_merger_add(ProbeMerger *merger);
