/* speedscope's JSON format. */
#pragma once

#include <stdio.h>

#include "analysis/selection.h"

/* Writes each thread's samples in order, weighted by the filter's metric. */
void speedscope_write(FILE *out, const Selection *selection);
