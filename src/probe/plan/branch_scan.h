/* Decodes all the known code of a module, on as many threads as there are CPUs, for where its
 * instructions start and where they lead. Private to survey.c. */
#pragma once

#include "probe/plan/code_scan.h"

/* An address that a range's code takes. It may be that of a table. */
typedef struct {
	Extent range;
	uint64_t address;
} CodeReference;

/* Marks the survey's bytes for what symbols, unwind ranges and instructions tell, and returns the
 * References, in no order. Free them. */
GArray *branch_scan_run(CodeScan *scan);
