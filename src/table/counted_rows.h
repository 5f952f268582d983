/* Rows, cells and words for what probes counted. */
#pragma once

#include "analysis/counts.h"
#include "table/columns.h"

#define NO_PROBES "Nothing was counted. Record with --count PATTERN or --time PATTERN."

/* The probed functions that `patterns` matches (all for NULL): the most called first, and the
 * skipped last. One that the profile has no function for is a ROW_PROBE. */
Rows *rows_counted(const Selection *selection, char **patterns);

/* NULL unless the row is a function's, and that has a probe. */
const Counted *row_counted(const Selection *selection, const Row *row);

/* For the columns that need probes. NAN or NULL where a row has no such value. */
double counted_cell_number(const CellContext *context, const Row *row, ColumnId column);
char *counted_cell_text(const CellContext *context, const Row *row, ColumnId column);

/* A count for people. Calls or visits that leave some out are marked as a least value. */
char *counted_cell_format(const CellContext *context, const Row *row, ColumnId column);

/* What to know before trusting its figures, such as "inlined copies are uncounted"; or "".
 * Printable. Free with g_free. */
char *counted_remark(const Counted *counted);

/* Its calls, and that remark. */
char *counted_describe(const Counted *counted);

/* A warning if counts are shown under a filter that they cannot follow, else NULL. */
const char *counts_caveat(const Selection *selection);
