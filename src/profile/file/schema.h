/* What the writer and the loader agree on. docs/format.md describes it. */
#pragma once

#include <sqlite3.h>
#include <stddef.h>

#include "profile/profile.h"

enum {
	FORMAT_APPLICATION_ID = 0x43474154, /* "CGAT" */
	FORMAT_VERSION_PLAIN = 1,
	FORMAT_VERSION = 2, /* of a merged profile, in which an older reader would see a time order */
	FORMAT_BLOB_MAX = 64 << 20, /* bytes in one source file or piece of code, uncompressed */
};

/* Of any time or counter. 73 years: the sum of two cannot overflow. */
#define FORMAT_TIME_MAX_NS (INT64_C(1) << 61)

#define JOURNAL_SUFFIX "-journal"

/* In an order in which a table refers only to itself and those before it. */
typedef enum {
	TABLE_COUNTERS,
	TABLE_PROPERTIES,
	TABLE_NOTES,
	TABLE_MODULES,
	TABLE_FILES,
	TABLE_FUNCTIONS,
	TABLE_CODE,
	TABLE_LABELS,
	TABLE_LOCATIONS,
	TABLE_FRAMES,
	TABLE_STACKS,
	TABLE_PROCESSES,
	TABLE_THREADS,
	TABLE_WAITS,
	TABLE_HOLDS,
	TABLE_SAMPLES,
	TABLE_PROBES,
	TABLE_VISITS,
	TABLE_SPANS,
	TABLE_EVENTS,
	TABLE_ALLOCATIONS,
	TABLE_SIZES,
	TABLE_HEAP_SITES,
	TABLE_GAUGES,
	TABLE_COUNT,
} TableId;

typedef struct {
	const char *name;
	const char *columns[22]; /* "name TYPE", then NULL; the key comes first */
	size_t added_from;       /* unless 0, the first of the columns that older files lack */
	bool added;              /* older files lack the whole table */
} SchemaTable;

/* A named member of Profile. */
typedef struct {
	const char *name;
	size_t offset;
} SchemaField;

extern const SchemaTable schema_tables[TABLE_COUNT];
extern const SchemaField schema_counters[];   /* int64_t members; ends with a NULL name */
extern const SchemaField schema_properties[]; /* string members; ends with a NULL name */

/* SQL over all of a table's columns, in order. Free with g_free. */
char *schema_create_sql(TableId table);
char *schema_replace_sql(TableId table);

/* Whether it is an added table that `db` is too old to have. */
bool schema_predates(sqlite3 *db, TableId table);

/* A table's columns for a SELECT from `db`, with 0 for an added one that it lacks. Free it. */
char *schema_column_names(sqlite3 *db, TableId table);

/* Why the last call on `db` failed, in the system's words where it has some. */
const char *schema_failure(sqlite3 *db);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3, sqlite3_close_v2)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3_stmt, sqlite3_finalize)
