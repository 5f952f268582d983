/* Compares two sets of runs: matches their functions, tests each cost, and finds the causes.
 * docs/compare.md has the method. */
#pragma once

#include "compare/result.h"

/* NULL if the runs cannot be compared, with an error that names the difference. Each side needs a
 * run. Refers to the patterns of the runs' filter. */
Comparison *comparison_new(const RunSet *set, GError **error);
void comparison_free(Comparison *comparison);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Comparison, comparison_free)

/* Whether a significant change makes the whole program slower by more than `percent`. */
bool comparison_regresses(const Comparison *comparison, double percent);
