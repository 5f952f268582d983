/* The columns of every view: their names, and how a row's value is found and shown. */
#pragma once

#include "analysis/names.h"
#include "compare/comparison.h"
#include "table/rows.h"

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
	/* A function's cost in each metric, whatever the filter's: see COLUMN_SELF_IN. */
	COLUMN_FIRST_METRIC,
	COLUMN_LAST_METRIC = COLUMN_FIRST_METRIC + 2 * METRIC_COUNT - 1,
	COLUMN_SIZE_MIN, /* these six are of size classes */
	COLUMN_SIZE_MAX,
	COLUMN_SIZE_BLOCKS,
	COLUMN_SIZE_BYTES,
	COLUMN_SIZE_BLOCKS_PCT,
	COLUMN_SIZE_BYTES_PCT,
	COLUMN_RESIDENT, /* these four are in the order of MemorySeries */
	COLUMN_LIVE,
	COLUMN_BYTE_RATE,
	COLUMN_BLOCK_RATE,
	/* Only for people to read. */
	COLUMN_SIZE_RANGE,
	COLUMN_SIZE_BAR,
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
	/* Placeholders in a view's list, for column_expand(). */
	COLUMN_METRIC_TOTALS,
	COLUMN_METRIC_COSTS,
} ColumnId;

#define COLUMN_SELF_IN(metric) ((ColumnId)(COLUMN_FIRST_METRIC + 2 * (metric)))
#define COLUMN_TOTAL_IN(metric) ((ColumnId)(COLUMN_FIRST_METRIC + 2 * (metric) + 1))

/* The arguments of a list: `each` of every metric that Flat can show beside the filter's. */
#define OTHER_METRICS(each)                                                                        \
	each(METRIC_CPU), each(METRIC_ALLOC_BYTES), each(METRIC_ALLOCS), each(METRIC_LIVE_BYTES),      \
	    each(METRIC_PEAK_BYTES), each(METRIC_SHORT_LIVED), each(METRIC_PAGE_FAULTS),               \
	    each(METRIC_CONTEXT_SWITCHES), each(METRIC_CACHE_MISSES), each(METRIC_BRANCH_MISSES),      \
	    each(METRIC_CYCLES), each(METRIC_INSTRUCTIONS)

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
	CELL_COST, /* in a metric's unit: cell_type gives CELL_SECONDS or one of the next two */
	CELL_BYTES,
	CELL_AMOUNT, /* of allocations or events; for people, shortened if it is large */
} CellType;

/* What a profile must have for a column to say anything. */
typedef enum { NEEDS_NOTHING, NEEDS_PROBES, NEEDS_TIMES, NEEDS_VISITS } ColumnNeeds;

typedef struct {
	const char *name;    /* in CSV and JSON */
	const char *heading; /* in text */
	CellType type;
	ColumnNeeds needs;
	bool from_probes;
} Column;

extern const Column columns[COLUMN_COUNT];

const Column *column_info(ColumnId column);

enum { COLUMN_EXPANDED_MAX = 2 * METRIC_COUNT };

/* Writes the columns that an entry of a view's list stands for, and returns their number. For
 * COLUMN_METRIC_TOTALS they are COLUMN_TOTAL_IN of every metric that has columns, and for
 * COLUMN_METRIC_COSTS its COLUMN_SELF_IN too. Any other id stands for itself. */
size_t column_expand(ColumnId listed, ColumnId expanded[COLUMN_EXPANDED_MAX]);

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

/* Whether it is one of COLUMN_SELF_IN and COLUMN_TOTAL_IN; if so, `metric` says of which. */
bool column_has_metric(ColumnId column, Metric *metric);

/* Whether it applies, does not repeat the filter's metric, and is no margin of exact figures. */
bool column_is_worth_showing(const Selection *selection, ColumnId column);

/* Never CELL_COST. */
CellType cell_type(const CellContext *context, ColumnId column);

/* For the columns that are not text. NAN where the row has no such value. */
double cell_number(const CellContext *context, const Row *row, ColumnId column);

/* Printable, and NULL where the row has no such value. Free with g_free. */
char *cell_text(const CellContext *context, const Row *row, ColumnId column);

/* Whether a listing leaves the cell blank, so that the few lines with cost stand out. */
bool cell_is_idle(const CellContext *context, const Row *row, ColumnId column);

/* Any column's value, rounded for people. Never NULL. Free with g_free. */
char *cell_format(const CellContext *context, const Row *row, ColumnId column);
