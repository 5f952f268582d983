/* The rows of every view, for reports and the browser alike. A row holds ids, not names. */
#pragma once

#include "analysis/calltree.h"

typedef enum { FOLD_NONE, FOLD_CLOSED, FOLD_OPEN } Fold;

/* Members that do not apply to a view are 0. */
typedef struct {
	uint64_t key; /* the same for this row in a later analysis of the same profile */
	Cost self, total;
	uint32_t function, module, file, line;
	uint32_t depth;
	Fold fold;
	union {
		uint32_t caller; /* callers, at depth 1 */
		struct {
			uint32_t wait;
			ThreadState state;
		};
		struct {
			uint32_t process, thread, thread_count;
			double state_ns[STATE_COUNT];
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

/* Each gives the dearest first: by self cost, where rows have one. */
Rows *rows_flat(const Selection *selection);
Rows *rows_lines(const Selection *selection);
Rows *rows_modules(const Selection *selection);
Rows *rows_threads(const Selection *selection);
Rows *rows_processes(const Selection *selection);
Rows *rows_waits(const Selection *selection);

/* Each function that `patterns` matches (all for NULL), followed at depth 1 by its direct callers
 * with the function's cost under each. */
Rows *rows_callers(const Selection *selection, char **patterns);

/* The lines of one function that have cost, however little, by file and then by line. */
Rows *rows_function_lines(const Selection *selection, uint32_t function);

/* The call tree in preorder, entering the nodes for which `is_open` (NULL: all) says so.
 * `hottest` tells that a node and all its callers are each the dearest of their siblings. */
typedef bool TreeIsOpen(const CallNode *node, bool hottest, void *data);
Rows *rows_tree(const Selection *selection, TreeIsOpen *is_open, void *data);
