/* Tells which functions of different builds are the same one. docs/compare.md gives the rule. */
#pragma once

#include "compare/runs.h"

/* Stands for all the code without names in a module that was rebuilt. */
#define UNNAMED_CODE "[unnamed code]"

/* Adds to `matched` one function for each group that matches, as the latest build has it. Returns
 * a map from the functions of the set's profile to those. Free with g_free. */
uint32_t *matching_find(const RunSet *set, Profile *matched);
