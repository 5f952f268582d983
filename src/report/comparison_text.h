/* A comparison as text. */
#pragma once

#include <stdio.h>

#include "compare/comparison.h"

/* Unless `whole`, the tables have only their first rows. The caller checks `out` for errors. */
void comparison_write_text(FILE *out, const Comparison *comparison, bool whole);
