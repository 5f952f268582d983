/* The rows of every view, for reports and the browser alike. A row holds ids, not names. */
#pragma once

#include "analysis/selection.h"
#include "compare/change.h"

typedef enum { FOLD_NONE, FOLD_CLOSED, FOLD_OPEN } Fold;

/* What a row stands for. */
typedef enum {
	ROW_FUNCTION,
	ROW_LINE,
	ROW_FILE,
	ROW_MODULE,
	ROW_THREAD,
	ROW_WAIT,
	ROW_STALL,
	ROW_WAIT_OBJECT,
	ROW_WAIT_SITE,
	ROW_HOLDER,
	ROW_INSTRUCTION,
	ROW_PROBE, /* a probe that the profile has no function for */
	ROW_SPAN,
	ROW_SIZE,
	ROW_TYPE,
	ROW_MEMORY,
	ROW_OTHER,
} RowKind;

/* Members that do not apply to a view are 0. */
typedef struct {
	uint64_t key; /* the same for this row in a later analysis of the same profile */
	Cost self, total;
	RowKind kind;
	uint32_t function, module, file, line;
	uint32_t depth;
	Fold fold;
	uint32_t process, thread, thread_count;
	uint32_t wait;
	ThreadState state;
	union {
		uint32_t caller; /* callers, at depth 1 */
		double state_ns[STATE_COUNT];
		struct { /* a size class, which is the key; or a type */
			double blocks, bytes;
			double blocks_pct, bytes_pct;
			const char *type;
		};
		double series[4];     /* memory, by MemorySeries, from the time that is the key */
		const Change *change; /* comparisons */
		struct {              /* stalls, wait sites, holders and spans */
			int64_t start_ns;
			uint32_t stack;
			uint32_t mutex; /* the wait that a holder holds */
			uint32_t span, index;
		};
		struct { /* listings and probes */
			uint64_t address;
			uint32_t item; /* the index of its text in a listing, or its probe */
		};
	};
} Row;

typedef struct {
	GArray *array; /* of Row */
	uint32_t cut;  /* rows, or whole branches, that were below --min-count or --min-percent */
} Rows;

#define rows_at(rows, index) (&g_array_index((rows)->array, Row, index))

Rows *rows_new(void);
void rows_free(Rows *rows);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Rows, rows_free)

Row row_of_function(const Profile *profile, uint32_t id, Cost self, Cost total);
Row row_of_line(const Profile *profile, const ProfileFrame *frame, Cost self, Cost total);

/* Sets the row's function, module, file and line. */
void row_set_frame(Row *row, const Profile *profile, const ProfileFrame *frame);

/* The name of the row's function, or of a ROW_PROBE's symbol. */
const char *row_full_name(const Profile *profile, const Row *row);

/* NULL unless the row is a line whose visits were counted. */
const CountedLine *row_counted_line(const Selection *selection, const Row *row);

static inline void rows_append(Rows *rows, Row row)
{
	g_array_append_val(rows->array, row);
}

/* Adds a row and returns true, unless it is below the filter's thresholds. */
bool rows_add(Rows *rows, const Selection *selection, const Row *row);

/* Sorts with the highest total cost first. Returns `rows`. */
Rows *rows_by_total(Rows *rows);

/* Each gives the most expensive first: by self cost, where rows have one. */
Rows *rows_flat(const Selection *selection);
Rows *rows_lines(const Selection *selection);
Rows *rows_files(const Selection *selection);
Rows *rows_modules(const Selection *selection);
Rows *rows_threads(const Selection *selection);
Rows *rows_processes(const Selection *selection);
Rows *rows_waits(const Selection *selection);

/* A row for each function and each file that has lines of it. */
Rows *rows_file_functions(const Selection *selection);

/* The lines of one function that have any cost or are counted, by file and then by line. */
Rows *rows_function_lines(const Selection *selection, uint32_t function);

/* The `most` lines of the user's own code that have the highest self cost under --mine. That cost
 * is their total too. */
Rows *rows_own_lines(const Selection *selection, uint32_t most);
