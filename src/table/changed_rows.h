/* The rows of a comparison. Each has a `change`. */
#pragma once

#include "compare/comparison.h"
#include "table/rows.h"

typedef enum { RANK_TOTALS, RANK_SELVES } Ranking;

/* A row for each function with such cost. Causes come first, by their effect; then the other
 * significant changes, and then the rest, each by absolute difference. */
Rows *rows_changed(const Comparison *comparison, Ranking ranking);

/* The tree, with the largest differences first and nodes as keys. `open` is by node. */
Rows *rows_changed_tree(const Comparison *comparison, const bool *open);

/* The functions whose calls were counted, with the largest change in calls first. A row's change is
 * that of its total cost. */
Rows *rows_changed_calls(const Comparison *comparison);

/* The title of a table of those rows. */
const char *changed_calls_title(const Comparison *comparison);
