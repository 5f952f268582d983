/* A call graph in Graphviz's language. docs/graphs.md says what its marks mean. */
#pragma once

#include <stdio.h>

#include "export/chart.h"

void dot_draw(FILE *out, Chart *chart);
