/* A call graph in Graphviz's language. docs/graphs.md says what its marks mean. */
#pragma once

#include <stdio.h>

#include "compare/comparison.h"
#include "graph/callgraph.h"

/* The caller checks `out` for errors. */
void dot_write(FILE *out, const Selection *selection, const GraphLimits *limits);
void dot_write_comparison(FILE *out, const Comparison *comparison, const GraphLimits *limits);
