/* Finds the functions in which a change starts, among all that it passes through. */
#pragma once

#include "compare/comparison.h"

/* The self cost of one node in one run, in the unit of the basis. */
typedef struct {
	uint32_t node, run;
	double cost;
} RunCost;

typedef struct {
	const RunSet *set;
	GArray *costs; /* of RunCost, at least one; they get sorted */
	const double *grains;
} Evidence;

/* Sets `is_cause`, `effect` and `where` of the functions, which have their verdicts. */
void blame_functions(Comparison *comparison, const Evidence *evidence);
