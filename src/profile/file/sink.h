/* Puts rows into a profile's database. After a failure, every further step does nothing. */
#pragma once

#include "profile/file/sql.h"

typedef struct {
	sqlite3 *db;
	sqlite3_stmt *replace[TABLE_COUNT];
	int status;    /* of the first failure; set it to SQLITE_OK to begin again */
	char *failure; /* the cause of that failure, in words */
} Sink;

/* These keep the first failure: the status of a call on `db` that has just returned, or the errno
 * of any other call, which is 0 if that call worked. */
void sink_check(Sink *sink, int status);
void sink_check_errno(Sink *sink, int cause);

void sink_execute(Sink *sink, const char *sql);

/* Call it before the first row. */
void sink_create_tables(Sink *sink);

/* Writes an entry as the row `id`, in place of any row that has that id. */
void sink_put(Sink *sink, TableId table, int64_t id, const void *entry);

/* Writes all of the counters, or of the properties. */
void sink_put_header(Sink *sink, TableId table, const Profile *profile);

void sink_close(Sink *sink);
