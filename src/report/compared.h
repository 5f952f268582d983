/* A comparison as text, CSV or JSON. The caller checks `out` for errors. */
#pragma once

#include <stdio.h>

#include "compare/comparison.h"

/* Unless `whole`, its tables have only their first rows. */
void compared_write_text(FILE *out, const Comparison *comparison, bool whole);

void compared_write_csv(FILE *out, const Comparison *comparison);
void compared_write_json(FILE *out, const Comparison *comparison);
