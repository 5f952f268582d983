/* Allocations by the types that garbage collectors gave their blocks. */
#pragma once

#include "table/rows.h"

/* A row for each type, with the most bytes first. All blocks from malloc share one. */
Rows *rows_types(const Selection *selection);

/* A sentence on whether those rows are exact. */
const char *types_accuracy(const Selection *selection);
