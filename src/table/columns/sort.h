/* Sorting rows by any column. */
#pragma once

#include "table/columns/cells.h"

typedef struct {
	ColumnId column; /* COLUMN_END leaves the rows as they are */
	bool reverse;    /* numbers normally fall, and text rises */
} SortOrder;

bool sort_order_rises(SortOrder order);

/* Equal rows keep their order. Returns `rows`. */
Rows *rows_sort(Rows *rows, const CellContext *context, SortOrder order);
