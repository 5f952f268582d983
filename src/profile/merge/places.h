/* Copies the stacks and probes of merged profiles, and the functions, lines and code that they
 * refer to. A function is one across the builds of its module; its locations and its code are not.
 */
#pragma once

#include "profile/profile.h"

typedef struct PlaceMerger PlaceMerger;

/* `differences` is as for builds_new(). */
PlaceMerger *place_merger_new(Profile *sum, GPtrArray *differences);
void place_merger_free(PlaceMerger *merger);

/* Returns the sum's id for each of the input's stacks. Free with g_free. */
uint32_t *place_merger_add(PlaceMerger *merger, const Profile *input, const char *name);
