/* Looks up columns, and gives a row's value in a column as a number or as text. */
#pragma once

#include "table/columns/column.h"

const Column *column_info(ColumnId column);

enum { COLUMN_EXPANDED_MAX = 2 * METRIC_COUNT };

/* Writes the columns that an entry of a view's list stands for, and returns their number. For
 * COLUMN_METRIC_TOTALS they are COLUMN_TOTAL_IN of every metric that has columns, and for
 * COLUMN_METRIC_COSTS its COLUMN_SELF_IN too. Any other id stands for itself. */
size_t column_expand(ColumnId listed, ColumnId expanded[COLUMN_EXPANDED_MAX]);

/* Whether the profile has what the column shows. */
bool column_applies(const Selection *selection, ColumnId column);

/* Whether it applies, does not repeat the filter's metric, and is no margin of exact figures. */
bool column_is_worth_showing(const Selection *selection, ColumnId column);

CellType cell_type_of_metric(Metric metric);

/* The column's type, with CELL_COST resolved by the unit of the metric. */
CellType cell_type(const CellContext *context, ColumnId column);

/* NAN where the row has no such value, and in a column of text. */
double cell_number(const CellContext *context, const Row *row, ColumnId column);

/* For a column of text. Printable, and NULL where the row has no such value. Free with g_free. */
char *cell_text(const CellContext *context, const Row *row, ColumnId column);

/* Any column's value, rounded for people. Never NULL. Free with g_free. */
char *cell_format(const CellContext *context, const Row *row, ColumnId column);

/* The same, but blank for 0, so that the few lines of a listing that have cost stand out. */
char *cell_format_in_listing(const CellContext *context, const Row *row, ColumnId column);
