/* Pairs, between builds, the functions that one file has several of under one name: lambdas,
 * closures and local overloads. Their lines alone mislead, since an edit above moves them all. */
#pragma once

#include "compare/runs.h"

/* Functions of the set's profile, in two of its modules. */
typedef struct {
	uint32_t first, second;
} FunctionPair;

/* An array of FunctionPair. The modules of a pair need not be builds of one program. */
GArray *same_names_pair(const RunSet *set);

/* The part of a source file's path that is the same wherever a program is built or installed. */
const char *same_names_file(const char *path);
