/* Sums the probes and visits of merged profiles. */
#pragma once

#include "profile/profile.h"

typedef struct ProbeMerger ProbeMerger;

ProbeMerger *probe_merger_new(Profile *sum);
void probe_merger_free(ProbeMerger *merger);

/* These take entries that already have the sum's ids. The first returns the probe's. */
uint32_t probe_merger_add(ProbeMerger *merger, const ProfileProbe *probe);
void probe_merger_add_visits(ProbeMerger *merger, const ProfileVisits *visits);

/* After each input, whether it has probes or not. A probe becomes partial once an input has run its
 * module without it, since that input's samples have calls that are in no count. */
void probe_merger_end_input(ProbeMerger *merger, const Profile *input);
