/* Merges locations, and the functions and machine code that go with them. A function is one across
 * the builds of its module; its locations and its code are not. */
#pragma once

#include "profile/merge/builds.h"

typedef struct LocationMerger LocationMerger;

LocationMerger *location_merger_new(ProfileSum *sum, Builds *builds);
void location_merger_free(LocationMerger *merger);

/* Adds those of the sum's input, whose modules must have been added. */
void location_merger_add(LocationMerger *merger);
