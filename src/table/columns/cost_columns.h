/* The columns of a row's cost, and of the time at which it happened. */
#pragma once

#include "table/columns/column.h"

/* Makes the entries of a metric's COLUMN_SELF_IN and COLUMN_TOTAL_IN. */
void cost_columns_of_metric(Metric metric, Column *self, Column *total);

/* The metric of the rows' costs. */
Metric cell_context_metric(const CellContext *context);
