/* Merges locations, and the functions and machine code that go with them. A function is one across
 * the builds of its module; its locations and its code are not. */
#pragma once

#include "profile/merge/builds.h"

typedef struct {
	ProfileSum *sum;
	Builds *builds;
	/* Of ProfileFunction. The sum's functions are only those of them that a frame has. */
	GArray *declarations;
	GHashTable *declaration_ids; /* a key table, by name, line and scope */
	GHashTable *scopes;          /* a key table that numbers the pairs of module and source file */
	GHashTable *location_ids;    /* by the bytes of address, module and frames */
} LocationMerger;

LocationMerger location_merger_init(ProfileSum *sum, Builds *builds);
void location_merger_clear(LocationMerger *merger);

/* Adds those of the sum's input, whose modules must have been added. */
void location_merger_add(LocationMerger *merger);
