/* The histogram of the allocations' sizes. */
#pragma once

#include "table/columns.h"

/* A row for each class that has allocations, rising. Unless the filter narrows, they are the exact
 * counts; otherwise they come from the recorded stacks. */
Rows *rows_sizes(const Selection *selection);

/* A sentence on whether those rows are exact. */
const char *sizes_accuracy(const Selection *selection);

/* For cell_number and cell_text. */
double size_cell_number(const Row *row, ColumnId column);
char *size_cell_text(const CellContext *context, const Row *row, ColumnId column);
