/* Callgrind's format, for KCachegrind and callgrind_annotate. */
#pragma once

#include <stdio.h>

#include "analysis/selection.h"

/* Writes every metric, with the filter's first. */
void callgrind_write(FILE *out, const Selection *selection);
