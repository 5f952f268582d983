/* Finds the functions in which a change starts, among all those whose cost it changes. */
#pragma once

#include "compare/result.h"

/* The self cost of one node in one run, in the unit of the basis. */
typedef struct {
	uint32_t node, run;
	double cost;
} RunCost;

/* Sets `is_cause`, `effect` and `spent_in` of the functions, which must have their verdicts. Sorts
 * `costs`, an array of RunCost. `resolutions` are as for change_test(). */
void causes_find(Comparison *comparison, const RunSet *set, GArray *costs,
                 const double resolutions[SIDE_COUNT]);
