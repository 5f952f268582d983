/* The calls that a function's DWARF describes: where each returns to, and what the source called.
 */
#pragma once

#include "symbols/dwarf/compile_unit.h"

typedef struct {
	uint64_t return_address; /* in no code, if the linker discarded the function */
	DieRef callee;
} CallSite;

/* The CallSites of the direct calls in a function, and in what is inlined in it. Free it. */
GArray *call_sites_read(DieRef function);
