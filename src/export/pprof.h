/* pprof's format: a gzipped protocol buffer. */
#pragma once

#include <stdio.h>

#include "analysis/selection.h"

/* Writes every metric, with the filter's as the default. */
void pprof_write(FILE *out, const Selection *selection);
