/* The rows of a comparison, and the values in their columns. Each row has a `change`. */
#pragma once

#include "compare/comparison.h"
#include "table/columns.h"

typedef enum { RANK_TOTALS, RANK_SELVES } Ranking;

/* A row for each function with such cost. Causes come first, by their effect; then the other
 * significant changes, and then the rest, each by absolute difference. */
Rows *rows_changed(const Comparison *comparison, Ranking ranking);

/* The tree, with the largest differences first and nodes as keys. `open` is by node. */
Rows *rows_changed_tree(const Comparison *comparison, const bool *open);

/* As cell_number() and cell_format(), for the columns from COLUMN_BEFORE to COLUMN_VERDICT. */
double change_cell_number(const Row *row, ColumnId column);
char *change_cell_format(const Comparison *comparison, const Row *row, ColumnId column);
