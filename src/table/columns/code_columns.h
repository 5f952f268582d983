/* The columns that say where in the program a row is: its function, module, line and stack. */
#pragma once

#include "table/columns/column.h"

/* In the list of holders, neither a mutex nor the waiting without a holder has a site. */
bool row_lacks_site(const Row *row);

/* The text of COLUMN_SITE: "lookup (cache.c:12)". */
char *cell_site(const Cell *cell);
