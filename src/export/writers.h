/* The writer of each format in `export_formats`, which is defined in the file of its name. */
#pragma once

#include <stdio.h>

#include "export/chart.h"

/* These two write every metric, with the filter's as the first or the default. */
void callgrind_write(FILE *out, const Selection *selection);
void pprof_write(FILE *out, const Selection *selection);

/* These write only the filter's metric. */
void folded_write(FILE *out, const Selection *selection);
void speedscope_write(FILE *out, const Selection *selection);
void dot_draw(FILE *out, Chart *chart);
void svg_draw(FILE *out, Chart *chart);
