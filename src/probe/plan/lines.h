/* Derives visits to source lines from counts of the edges between basic blocks. As in gcov, a line
 * is visited when control comes from another line, and on each iteration of a loop within it. */
#pragma once

#include "probe/plan/patch_unit.h"
#include "symbols/symbolizer.h"

typedef struct {
	const char *file; /* lives as long as the graph */
	uint32_t line;
	int64_t count;
} LineVisits;

typedef struct LineGraph LineGraph;

LineGraph *line_graph_new(void);
void line_graph_free(LineGraph *graph);

/* Gives the graph's next cells, numbered from `first_cell`, to the instructions of a whole unit,
 * and returns how many the graph now has. With `declared`, the unit has the function's entry, which
 * visits the line of the declaration. */
uint32_t line_graph_add(LineGraph *graph, PatchUnit *unit, const Outline *outline,
                        const SymbolFrame *declared, uint32_t first_cell);

/* LineVisits for every line that has code, always in the same order, from each cell's count. */
GArray *line_graph_visits(const LineGraph *graph, const int64_t *counts);
