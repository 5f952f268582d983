/* A flame graph in one SVG file. docs/graphs.md says what its marks mean. */
#pragma once

#include <stdio.h>

#include "export/chart.h"

void svg_draw(FILE *out, Chart *chart);
