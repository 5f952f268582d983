/* The places at which an exception resumes a function. No jump in its code need lead there. */
#pragma once

#include "module/module.h"

/* Appends, as link-time uint64_t, the pads that the exception tables (LSDAs) of the unwind ranges
 * overlapping [start, end) name. The pads come in no order, may repeat, and can lie in another part
 * of the function, so ask about every part. False if a table cannot be read for sure. */
bool landing_pads_add(Module *module, uint64_t start, uint64_t end, GArray *pads);

typedef struct {
	uint64_t start, end; /* link-time */
} GuardedCode;

/* All the code from which an exception leads to a pad, by the tables that can be read for sure. */
GArray *landing_pads_guarded(Module *module);
