/* Folded stacks, as flame graph tools read them: "root;caller;leaf SAMPLES". */
#pragma once

#include <stdio.h>

#include "analysis/selection.h"

/* The caller checks `out` for errors. */
void folded_write(FILE *out, const Selection *selection);
