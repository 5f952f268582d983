/* The places at which an exception resumes a function. No jump in its code need lead there. */
#pragma once

#include "module/module.h"

/* Code from which an exception leads to `pad`, at link-time addresses. */
typedef struct {
	uint64_t start, end, pad;
} GuardedCode;

/* Appends the GuardedCode in the exception tables (LSDAs) of the unwind ranges that overlap
 * [start, end). The pads come in no order, may repeat, and can lie in another part of the function,
 * so ask about every part. False if a table cannot be read for sure. */
bool landing_pads_add(Module *module, uint64_t start, uint64_t end, GArray *guarded);

/* All of a module's GuardedCode, by the tables that can be read for sure. */
GArray *landing_pads_guarded(Module *module);
