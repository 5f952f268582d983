/* Folded stacks, as flame graph tools read them: "root;caller;leaf COUNT". Time is counted in
 * sampling intervals. */
#pragma once

#include <stdio.h>

#include "analysis/selection.h"

void folded_write(FILE *out, const Selection *selection);
