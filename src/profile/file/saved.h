/* What a profile's file holds so far, and the rows that bring it up to date. */
#pragma once

#include "profile/file/sink.h"

typedef struct {
	uint32_t entries[TABLE_COUNT]; /* entries of each of the profile's arrays */
	uint32_t named_locations;
	uint32_t renamed_locations;
	int64_t sample_rows, span_rows, event_rows, allocation_rows, gauge_rows;
	GArray *probes, *visits, *sizes, *heap_sites;  /* as saved, since their figures change */
	GArray *modules, *processes, *threads, *waits; /* as saved, since their names can change */
	GArray *tails;                                 /* by thread */
} Saved;

Saved saved_init(void);
Saved saved_copy(const Saved *saved);
void saved_clear(Saved *saved);

/* Puts what `profile` has gained or changed, and counts it as saved even if the sink fails. */
void saved_update(Saved *saved, Sink *sink, const Profile *profile);

/* Empties the arrays that grow with time. They must have been saved. */
void saved_drop_samples(Saved *saved, Profile *profile);
