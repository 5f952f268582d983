/* The formats of `cgattach export`. A format is one entry of `export_formats`. */
#pragma once

#include <stdio.h>

#include "export/chart.h"

typedef struct {
	const char *name;   /* as in --format */
	const char *suffix; /* that its files usually have */
	/* One of these two is set. A format that draws a chart can draw a comparison too. Neither
	 * checks `out` for errors. */
	void (*write)(FILE *out, const Selection *selection);
	void (*draw)(FILE *out, Chart *chart);
	bool is_binary;     /* and so is refused on a terminal */
	bool is_call_graph; /* and so obeys GraphLimits, and takes --max-percent */
} ExportFormat;

extern const ExportFormat export_formats[]; /* ends with a NULL name */

void export_write(FILE *out, const ExportFormat *format, const Selection *selection,
                  const GraphLimits *limits);

/* Only for a format that has `draw`. */
void export_write_comparison(FILE *out, const ExportFormat *format, const Comparison *comparison,
                             const GraphLimits *limits);
