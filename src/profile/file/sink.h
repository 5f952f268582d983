/* Puts rows into a profile's database. After a failure, every further step does nothing. */
#pragma once

#include "profile/file/schema.h"

typedef struct {
	sqlite3 *db;
	sqlite3_stmt *replace[TABLE_COUNT];
	int status;    /* of the first failure; set it to SQLITE_OK to begin again */
	char *failure; /* its cause, in words */
} Sink;

/* Takes note of the status of a call on `db` that has just returned. */
void sink_check(Sink *sink, int status);
void sink_check_errno(Sink *sink, int cause); /* of another call; 0 if it worked */
void sink_execute(Sink *sink, const char *sql);

/* It must come before the first row. */
void sink_create_tables(Sink *sink);

/* Writes a row. A letter of `types` for each value: u uint32_t, i int64_t, s string, b GBytes,
 * h histogram, e estimate: a double, which rounding may have left just below zero. */
void sink_put(Sink *sink, TableId table, const char *types, ...);

void sink_close(Sink *sink);
