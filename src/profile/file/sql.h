/* The constants of the file format, which docs/format.md describes, and the SQL for its tables. */
#pragma once

#include <sqlite3.h>

#include "profile/tables.h"

enum {
	FORMAT_APPLICATION_ID = 0x43474154, /* "CGAT" */
	FORMAT_VERSION_PLAIN = 1,
	FORMAT_VERSION_MERGED = 2,   /* in which an older reader would see a time order */
	FORMAT_VERSION_TWINS = 3,    /* with twins' locations, which it would take for damage */
	FORMAT_VERSION_RUNTIMES = 4, /* with layers, whose frames it would show as one stack */
	FORMAT_VERSION = FORMAT_VERSION_RUNTIMES,
	FORMAT_BLOB_MAX = 64 << 20, /* bytes in one source file or piece of code, uncompressed */
};

#define JOURNAL_SUFFIX "-journal"

/* Statements over all of a table's columns, with the key first. Free with g_free. */
char *sql_create(TableId table);
char *sql_replace(TableId table);

/* The columns for a SELECT from `db`, with 0 for an optional one that it lacks. Free with g_free.
 */
char *sql_column_list(sqlite3 *db, TableId table);

/* Whether `db` has the column; or with NULL for `column`, the table. A view is no table. */
bool sql_has_column(sqlite3 *db, TableId table, const char *column);

/* Whether the file lacks a table that it need not have. */
bool sql_may_skip(sqlite3 *db, TableId table);

/* Why the last call on `db` failed, in the system's words where it has some. */
const char *sql_failure(sqlite3 *db);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3, sqlite3_close_v2)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3_stmt, sqlite3_finalize)
