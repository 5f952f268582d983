/* What a column is. To add one, give it an id here and an entry in the file that is named above its
 * id, and list it in a view. The order of the ids means nothing. */
#pragma once

#include <stddef.h>

#include "analysis/names.h"
#include "compare/comparison.h"
#include "table/rows.h"

typedef enum {
	COLUMN_END, /* ends a list of columns */
	/* cost_columns.c */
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
	COLUMN_SPAN_LENGTH,
	/* code_columns.c */
	COLUMN_FUNCTION,
	COLUMN_SHORT_NAME,
	COLUMN_TREE_NAME,
	COLUMN_CALLERS_NAME,
	COLUMN_DEPTH,
	COLUMN_CALLER,
	COLUMN_CALLER_MODULE,
	COLUMN_MODULE,
	COLUMN_MODULE_NAME,
	COLUMN_PATH,
	COLUMN_BUILD_ID,
	COLUMN_SYMBOLS,
	COLUMN_ADVICE,
	COLUMN_FILE,
	COLUMN_FILE_NAME,
	COLUMN_LINE,
	COLUMN_STALE,
	COLUMN_PLACE,
	COLUMN_SITE,
	COLUMN_STACK,
	COLUMN_SHORT_STACK,
	COLUMN_MOSTLY_IN,
	COLUMN_MOSTLY_FOR,
	COLUMN_MOSTLY,
	COLUMN_ADDRESS,
	COLUMN_SOURCE,
	COLUMN_INSTRUCTION,
	/* thread_columns.c */
	COLUMN_PID,
	COLUMN_PROCESS,
	COLUMN_COMMAND,
	COLUMN_THREADS,
	COLUMN_TID,
	COLUMN_NAME,
	COLUMN_RUNNING,
	COLUMN_RUNNABLE,
	COLUMN_BLOCKED,
	COLUMN_STATE,
	COLUMN_CALL,
	COLUMN_WAIT_NAME,
	COLUMN_OBJECT,
	COLUMN_OBJECT_NAME,
	COLUMN_HANDLE,
	COLUMN_KIND,
	COLUMN_ACTIVITY,
	COLUMN_MUTEX,
	COLUMN_HOLDER_NAME,
	/* probe_columns.c */
	COLUMN_CALLS,
	COLUMN_PER_CALL,
	COLUMN_SELF_PER_CALL,
	COLUMN_INLINED,
	COLUMN_PARTIAL,
	COLUMN_REASON,
	COLUMN_REMARK,
	COLUMN_TIMED_CALLS,
	COLUMN_UNTIMED_CALLS,
	COLUMN_TAIL_CALLS,
	COLUMN_INCLUSIVE,
	COLUMN_EXCLUSIVE,
	COLUMN_MIN,
	COLUMN_MEAN,
	COLUMN_P99,
	COLUMN_MAX,
	COLUMN_VISITS,
	COLUMN_PER_VISIT,
	COLUMN_INDEX,
	COLUMN_PROBED,
	/* memory_columns.c */
	COLUMN_SIZE_MIN,
	COLUMN_SIZE_MAX,
	COLUMN_SIZE_RANGE,
	COLUMN_SIZE_BLOCKS,
	COLUMN_SIZE_BYTES,
	COLUMN_SIZE_BLOCKS_PCT,
	COLUMN_SIZE_BYTES_PCT,
	COLUMN_SIZE_BAR,
	COLUMN_TYPE,
	COLUMN_RESIDENT,
	COLUMN_LIVE,
	COLUMN_BYTE_RATE,
	COLUMN_BLOCK_RATE,
	/* change_columns.c */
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
	COLUMN_EACH_BEFORE,
	COLUMN_EACH_AFTER,
	COLUMN_EACH_CHANGE,
	COLUMN_EACH_SOURCE,
	/* Two for each metric, made from its entry in `metrics`. */
	COLUMN_FIRST_METRIC,
	COLUMN_COUNT = COLUMN_FIRST_METRIC + 2 * METRIC_COUNT,
	/* Placeholders in a view's list, for column_expand(). */
	COLUMN_METRIC_TOTALS,
	COLUMN_METRIC_COSTS,
} ColumnId;

/* A function's self and total cost in a metric, whatever the filter's metric is. */
#define COLUMN_SELF_IN(metric) ((ColumnId)(COLUMN_FIRST_METRIC + 2 * (metric)))
#define COLUMN_TOTAL_IN(metric) ((ColumnId)(COLUMN_FIRST_METRIC + 2 * (metric) + 1))

/* The metric of such a column; METRIC_COUNT for any other column. */
static inline Metric column_metric(ColumnId id)
{
	return id < COLUMN_FIRST_METRIC ? METRIC_COUNT : (Metric)((id - COLUMN_FIRST_METRIC) / 2);
}

/* How a value is written. */
typedef enum {
	CELL_TEXT,
	CELL_INTEGER,
	CELL_SECONDS,
	CELL_PERCENT,
	CELL_MARGIN,   /* of error, in percentage points */
	CELL_CHANGE,   /* a number of a comparison, which its column's `text` formats */
	CELL_COUNT,    /* for people, with commas */
	CELL_DURATION, /* seconds; for people, in the unit that suits */
	CELL_FLAG,
	CELL_COST, /* in a metric's unit: cell_type() gives CELL_SECONDS or one of the next two */
	CELL_BYTES,
	CELL_AMOUNT, /* of allocations or events; for people, shortened if it is large */
} CellType;

/* What all the cells of a table share. */
typedef struct {
	const Selection *selection;
	const Names *names; /* may be NULL if no column is for people */
	bool unicode;
	const GPtrArray *texts;       /* of a listing, by a row's item; else NULL */
	const Comparison *comparison; /* NULL unless the rows are a comparison's */
} CellContext;

typedef struct {
	const CellContext *context;
	const Selection *selection; /* the context's */
	const Profile *profile;
	const Row *row;
	size_t arg; /* the column's */
} Cell;

/* A column with a `number` sorts by that, largest first; any other by its text, from A to Z. */
typedef struct {
	ColumnId id;
	const char *name;    /* in CSV and JSON; NULL if it is only for people to read */
	const char *heading; /* in text */
	CellType type;
	double (*number)(const Cell *cell); /* gives NAN if the row has no value */
	/* Gives new, printable text, or NULL if the row has no value. Beside a `number`, it replaces
	 * the format of the type. */
	char *(*text)(const Cell *cell);
	size_t arg; /* tells apart columns that share a function: an enum, or a member's offset */
	bool (*applies)(const Selection *selection, size_t arg); /* NULL if it always does */
	bool from_probes;                                        /* and not from samples */
} Column;

static inline double cell_row_integer(const Cell *cell)
{
	return G_STRUCT_MEMBER(uint32_t, cell->row, cell->arg);
}

/* The rest of the entry of a column that shows a uint32_t member of Row. */
#define ROW_INTEGER(member) CELL_INTEGER, cell_row_integer, .arg = offsetof(Row, member)

/* Each list ends with an entry whose id is COLUMN_END. */
extern const Column cost_columns[], code_columns[], thread_columns[], probe_columns[],
    memory_columns[], change_columns[];

/* Makes the entry of a COLUMN_SELF_IN or COLUMN_TOTAL_IN. */
Column cost_column_in_metric(Metric metric, bool is_self);
