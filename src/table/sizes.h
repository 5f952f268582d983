/* The histogram of the allocations' sizes. */
#pragma once

#include "table/rows.h"

/* A row for each class that has allocations, rising. Unless the filter narrows, they are the exact
 * counts; otherwise they come from the recorded stacks. */
Rows *rows_sizes(const Selection *selection);

/* A sentence on whether those rows are exact. */
const char *sizes_accuracy(const Selection *selection);
