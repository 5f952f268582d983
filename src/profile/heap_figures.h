/* The exact totals of a profile's heap, and the factors that make its estimates add up to them. */
#pragma once

#include "profile/profile.h"

HeapFigures heap_figures_exact(const Profile *profile);

/* Whether every allocation has its stack, so that nothing is an estimate. */
bool heap_figures_are_exact(const Profile *profile);

/* Whether a metric of the heap leaves blocks out: because some were not seen, or because it follows
 * blocks to their frees, and a garbage collector's are not seen. */
bool heap_figures_are_partial(const Profile *profile, Metric metric);

/* All 1 for a heap that is fully recorded. */
HeapFigures heap_figures_factors(const Profile *profile);
