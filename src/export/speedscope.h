/* speedscope's JSON format. */
#pragma once

#include <stdio.h>

#include "analysis/selection.h"

/* Writes each thread's samples in order, weighed by the filter's metric. Errors stay in the stream.
 */
void speedscope_write(FILE *out, const Selection *selection);
