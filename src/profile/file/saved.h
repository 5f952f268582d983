/* What a profile's file holds so far, and the rows that bring it up to date. */
#pragma once

#include "profile/file/sink.h"
#include "profile/profile.h"

typedef struct {
	uint32_t entries; /* how many of those in memory are in the file */
	int64_t rows;     /* in the file, which keeps what was dropped from memory */
	GArray *copy;     /* of the entries as they were saved, if the table's entries can change */
} SavedTable;

typedef struct {
	SavedTable tables[TABLE_COUNT];
	uint32_t named_locations, renamed_locations, relocated_stacks;
	int version;   /* of the file's format */
	GArray *tails; /* each thread's last row of samples */
} SavedRows;

SavedRows saved_init(void);
SavedRows saved_copy(const SavedRows *saved);
void saved_clear(SavedRows *saved);

/* Writes what `profile` has gained or changed, and counts it as saved even if the sink fails. */
void saved_update(SavedRows *saved, Sink *sink, const Profile *profile);

/* Empties the tables of GROWTH_STREAM, which must have been saved. */
void saved_drop_samples(SavedRows *saved, Profile *profile);
