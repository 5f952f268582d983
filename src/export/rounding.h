/* Rounds the costs of stacks to whole units without distorting their sums. */
#pragma once

#include "table/rows.h"

/* `tree` is a top-down call tree with functions below `function_count`, and `amounts` has a whole
 * number for each of its rows. Each becomes a number of `unit`s, rounded up or down so that the sum
 * of all is the nearest whole number, and the sums by subtree and by function stay nearly exact.
 * The same input always gives the same result. */
void rounding_to_units(double *amounts, const Rows *tree, uint32_t function_count, double unit);
