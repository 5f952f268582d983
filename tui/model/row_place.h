/* Which place in the code a row stands for, and so where to open its source. */
#pragma once

#include "table/rows.h"

/* Whether a row stands for a function, or for a place in one. */
bool row_has_function(const Row *row);

/* The line is 0 for a row that stands for a whole function. */
ProfileFrame row_place(const Row *row);

/* A row for just the line that a stall or a call site is at. */
Row row_as_line(const Row *row);

/* The row's line; for a whole function, the hottest line if that is in the row's file. */
uint32_t row_hottest_line(const Selection *selection, const Row *row);

/* The index of the hottest of a function's lines or instructions, of which there must be some. */
uint32_t rows_hottest(const Rows *rows);
