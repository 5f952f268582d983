/* Decodes all the known code of a module, on one thread for each CPU, to find where instructions
 * start and where they lead. It is the first pass of branch_targets.c. */
#pragma once

#include "probe/plan/code_scan.h"

/* An address that an instruction in `range` refers to. It may be that of a jump table. */
typedef struct {
	Extent range;
	uint64_t address;
} CodeReference;

/* Sets the BYTE_ flags that follow from symbols, unwind ranges and instructions. Returns the
 * CodeReferences, in no order; the caller frees them. */
GArray *branch_scan_run(CodeScan *scan);
