/* The calls that probes counted on the two sides of a comparison. Nothing here is tested for noise.
 */
#pragma once

#include "table/columns.h"

#define CHANGED_CALLS_COLUMN(id) ((id) >= COLUMN_CALLS_BEFORE && (id) <= COLUMN_EACH_SOURCE)

/* Sets the `calls` of every function. `functions` gives the comparison's id for each of the set's.
 */
void changed_calls_find(Comparison *comparison, const RunSet *set, const uint32_t *functions);

/* Those functions, with the largest change in calls first. A row's change is its total's. */
Rows *rows_changed_calls(const Comparison *comparison);

/* What a table of those rows shows. */
const char *changed_calls_title(const Comparison *comparison);

/* For the columns of CHANGED_CALLS_COLUMN. NAN or "" where a side has no value. */
double changed_calls_number(const CallsChange *calls, ColumnId column);
char *changed_calls_format(const CallsChange *calls, ColumnId column);
