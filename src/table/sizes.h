/* The histogram of the allocations' sizes. */
#pragma once

#include "table/rows.h"

/* A row for each size class that has allocations, smallest first. The figures are exact counts,
 * unless the filter narrows: then they come from the recorded stacks. */
Rows *rows_sizes(const Selection *selection);

/* Rounds the figures of such rows, and sets their shares. Returns `rows`. */
Rows *sizes_add_shares(Rows *rows);

/* A sentence on whether those rows are exact. */
const char *sizes_accuracy(const Selection *selection);
