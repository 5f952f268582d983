/* pprof's format: a gzipped protocol buffer. */
#pragma once

#include <stdio.h>

#include "analysis/selection.h"

/* Writes every metric, with the filter's as the default. Errors stay in the stream. */
void pprof_write(FILE *out, const Selection *selection);
