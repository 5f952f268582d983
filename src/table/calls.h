/* Rows about who calls whom. */
#pragma once

#include "analysis/calltree.h"
#include "table/rows.h"

/* Each function that `patterns` matches (all for NULL), followed at depth 1 by its direct callers
 * with the function's cost under each. */
Rows *rows_callers(const Selection *selection, char **patterns);

/* The function's own row, whatever its cost. */
Row row_tally_function(const Selection *selection, uint32_t function);

/* A row for each direct caller, with the cost of `function` under that caller, and the line of the
 * most expensive call. */
Rows *rows_callers_of(const Selection *selection, uint32_t function);

/* A row for each function that `caller` calls, with its cost under that caller. Unless
 * `caller.line` is 0, only the calls from that line count. */
Rows *rows_callees_of(const Selection *selection, ProfileFrame caller);

/* For shared code that has a probe, a row for each of its twins that has samples of its own. */
Rows *rows_twins_of(const Selection *selection, uint32_t shared);

/* `hottest` tells that the node and all above it are each the most expensive of their siblings. */
typedef bool TreeIsOpen(const CallNode *node, bool hottest, void *data);

typedef struct {
	uint32_t top;        /* the only row at depth 0, unless it is the root */
	TreeIsOpen *is_open; /* NULL enters every node */
	void *data;
} TreeWalk;

/* The tree in preorder. */
Rows *rows_tree(const Selection *selection, CallTree *tree, TreeWalk walk);
Rows *rows_top_down(const Selection *selection);
Rows *rows_bottom_up(const Selection *selection);

/* The frames of one stack, innermost first and without costs. */
Rows *rows_stack(const Selection *selection, uint32_t stack);
