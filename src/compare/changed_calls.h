/* The calls that probes counted on the two sides of a comparison. Nothing here is tested for noise.
 */
#pragma once

#include "compare/comparison.h"

/* Sets the `calls` of every function. `functions` gives the comparison's id for each of the set's.
 */
void changed_calls_find(Comparison *comparison, const RunSet *set, const uint32_t *functions);
