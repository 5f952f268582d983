/* The exact totals of a profile's heap, and the factors that make its estimates add up to them. */
#pragma once

#include "profile/profile.h"

HeapFigures heap_figures_exact(const Profile *profile);

/* Whether every allocation has its stack, so that nothing is an estimate. */
bool heap_figures_are_exact(const Profile *profile);

/* All 1 for a heap that is fully recorded. */
HeapFigures heap_figures_factors(const Profile *profile);
