/* The columns of every view: their names, and how a row's value is found and shown. */
#pragma once

#include "analysis/comparison.h"
#include "analysis/names.h"
#include "analysis/rows.h"

typedef enum {
	COLUMN_END,
	COLUMN_SELF,
	COLUMN_TOTAL,
	COLUMN_SELF_PCT,
	COLUMN_TOTAL_PCT,
	COLUMN_SELF_SAMPLES,
	COLUMN_TOTAL_SAMPLES,
	COLUMN_SELF_MARGIN,
	COLUMN_TOTAL_MARGIN,
	COLUMN_START,
	COLUMN_DURATION,
	COLUMN_STACK,
	COLUMN_DEPTH,
	COLUMN_FUNCTION,
	COLUMN_MODULE,
	COLUMN_FILE,
	COLUMN_LINE,
	COLUMN_STALE,
	COLUMN_CALLER,
	COLUMN_CALLER_MODULE,
	COLUMN_PATH,
	COLUMN_BUILD_ID,
	COLUMN_SYMBOLS,
	COLUMN_ADVICE,
	COLUMN_PID,
	COLUMN_PROCESS,
	COLUMN_COMMAND,
	COLUMN_THREADS,
	COLUMN_TID,
	COLUMN_NAME,
	COLUMN_RUNNING,
	COLUMN_RUNNABLE,
	COLUMN_BLOCKED,
	COLUMN_CALL,
	COLUMN_OBJECT,
	COLUMN_STATE,
	COLUMN_KIND,
	COLUMN_HANDLE,
	COLUMN_MUTEX,
	COLUMN_ADDRESS,
	COLUMN_SOURCE, /* these two need the context's texts */
	COLUMN_INSTRUCTION,
	/* Only for people to read. */
	COLUMN_SHORT_NAME,
	COLUMN_TREE_NAME,
	COLUMN_CALLERS_NAME,
	COLUMN_PLACE,
	COLUMN_FILE_NAME,
	COLUMN_SHORT_STACK,
	COLUMN_MODULE_NAME,
	COLUMN_WAIT_NAME,
	COLUMN_OBJECT_NAME, /* "cache_lock"; without an object, the call */
	COLUMN_ACTIVITY,    /* "read on /etc/hosts", "running" */
	COLUMN_SITE,        /* "lookup (cache.c:12)" */
	COLUMN_HOLDER_NAME, /* a holder's site and activity; for its mutex, the name */
	/* Likewise, and only in comparisons. */
	COLUMN_BEFORE,
	COLUMN_AFTER,
	COLUMN_DIFFERENCE,
	COLUMN_CHANGE,
	COLUMN_INTERVAL,
	COLUMN_P,
	COLUMN_VERDICT,
	COLUMN_COUNT,
} ColumnId;

typedef enum {
	CELL_TEXT,
	CELL_INTEGER,
	CELL_SECONDS,
	CELL_PERCENT,
	CELL_MARGIN,
	CELL_CHANGE
} CellType;

typedef struct {
	const char *name;    /* in CSV and JSON */
	const char *heading; /* in text */
	CellType type;
} Column;

extern const Column columns[COLUMN_COUNT];

typedef struct {
	const Selection *selection;
	const Profile *profile;
	Cost whole;
	const Names *names; /* needed by the columns for people */
	bool unicode;
	const SourceMap *source_map;
	const GPtrArray *texts;       /* of a listing, by a row's item; else NULL */
	const Comparison *comparison; /* NULL unless the rows are of one */
} CellContext;

/* Refers to the selection. `names` may be NULL if no column is for people. */
CellContext cell_context(const Selection *selection, const Names *names, bool unicode);

/* For the columns that are not text. */
double cell_number(const CellContext *context, const Row *row, ColumnId column);

/* Printable, and NULL where the row has no such value. Free with g_free. */
char *cell_text(const CellContext *context, const Row *row, ColumnId column);

/* Any column's value, rounded for people. Never NULL. Free with g_free. */
char *cell_format(const CellContext *context, const Row *row, ColumnId column);
