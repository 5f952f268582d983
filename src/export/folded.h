/* Folded stacks, as flame graph tools read them: "root;caller;leaf COUNT". Time is counted in
 * sampling intervals. */
#pragma once

#include <stdio.h>

#include "analysis/selection.h"

/* The caller checks `out` for errors. */
void folded_write(FILE *out, const Selection *selection);
