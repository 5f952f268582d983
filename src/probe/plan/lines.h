/* Visits to source lines, from counts of the edges between basic blocks. As in gcov, a line is
 * visited when control comes to it from another line, and again for each turn of a loop within it.
 */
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

/* Gives the steps of a whole unit their cells, from `first_cell` plus the graph's count on. With
 * `declared`, the unit is the function's head, and its entry visits the line of its name. */
void line_graph_add(LineGraph *graph, PatchUnit *unit, const Outline *outline,
                    const SymbolFrame *declared, uint32_t first_cell);

uint32_t line_graph_cells(const LineGraph *graph);

/* LineVisits for every line that has code, always in the same order, from each cell's count. */
GArray *line_graph_visits(const LineGraph *graph, const int64_t *counts);
