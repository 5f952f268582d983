/* Sums the allocations and events of merged profiles. */
#pragma once

#include "profile/profile.h"

typedef struct TrackMerger TrackMerger;

TrackMerger *track_merger_new(Profile *sum);
void track_merger_free(TrackMerger *merger);

/* `threads` and `stacks` have the sum's id for each of the input's. Only what every input recorded
 * is kept, since a part would pass for the whole. Returns false if that leaves anything out. */
bool track_merger_add(TrackMerger *merger, const Profile *input, const uint32_t *threads,
                      const uint32_t *stacks);
