/* The calls that probes counted on the two sides of a comparison. They are not tested for noise. */
#pragma once

#include "compare/result.h"

/* Sets the `calls` of every function. `functions` maps the set's ids to the comparison's. */
void changed_calls_find(Comparison *comparison, const RunSet *set, const uint32_t *functions);
