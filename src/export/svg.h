/* A flame graph in one SVG file. docs/graphs.md says what its marks mean. */
#pragma once

#include <stdio.h>

#include "compare/comparison.h"

/* The caller checks `out` for errors. */
void svg_write(FILE *out, const Selection *selection);
void svg_write_comparison(FILE *out, const Comparison *comparison);
