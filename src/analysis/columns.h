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
	/* From probes. */
	COLUMN_CALLS,
	COLUMN_PER_CALL,
	COLUMN_SELF_PER_CALL,
	COLUMN_INLINED,
	COLUMN_PARTIAL,
	COLUMN_REASON,
	COLUMN_TIMED_CALLS,
	COLUMN_UNTIMED_CALLS,
	COLUMN_TAIL_CALLS,
	COLUMN_INCLUSIVE, /* these six are in the order of Measured */
	COLUMN_EXCLUSIVE,
	COLUMN_MIN,
	COLUMN_MEAN,
	COLUMN_P99,
	COLUMN_MAX,
	COLUMN_VISITS,
	COLUMN_PER_VISIT,
	COLUMN_INDEX, /* these five are of spans */
	COLUMN_SPAN_LENGTH,
	COLUMN_PROBED,
	COLUMN_MOSTLY_IN,
	COLUMN_MOSTLY_FOR,
	/* Only for people to read. */
	COLUMN_REMARK, /* what to know about a function's counts */
	COLUMN_MOSTLY, /* "92% fsync ← save ← main" */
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
	COLUMN_CALLS_BEFORE,
	COLUMN_CALLS_AFTER,
	COLUMN_CALLS_CHANGE,
	COLUMN_EACH_BEFORE, /* the time per call */
	COLUMN_EACH_AFTER,
	COLUMN_EACH_CHANGE,
	COLUMN_EACH_SOURCE,
	COLUMN_COUNT,
} ColumnId;

typedef enum {
	CELL_TEXT,
	CELL_INTEGER,
	CELL_SECONDS,
	CELL_PERCENT,
	CELL_MARGIN,
	CELL_CHANGE,
	CELL_COUNT,    /* for people, with commas */
	CELL_DURATION, /* seconds; for people, in the unit that suits */
	CELL_FLAG,
} CellType;

/* What a profile must have for a column to say anything. */
typedef enum { NEEDS_NOTHING, NEEDS_PROBES, NEEDS_TIMES, NEEDS_VISITS } ColumnNeeds;

typedef struct {
	const char *name;    /* in CSV and JSON */
	const char *heading; /* in text */
	CellType type;
	ColumnNeeds needs;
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

bool column_applies(const Selection *selection, ColumnId column);

/* For the columns that are not text. NAN where the row has no such value. */
double cell_number(const CellContext *context, const Row *row, ColumnId column);

/* Printable, and NULL where the row has no such value. Free with g_free. */
char *cell_text(const CellContext *context, const Row *row, ColumnId column);

/* Whether a listing leaves the cell blank, so that the few lines with cost stand out. */
bool cell_is_idle(const CellContext *context, const Row *row, ColumnId column);

/* Any column's value, rounded for people. Never NULL. Free with g_free. */
char *cell_format(const CellContext *context, const Row *row, ColumnId column);
