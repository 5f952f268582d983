/* Identical code folding: names code that several functions share, after the one that a call was
 * written to reach, or else after them all. */
#pragma once

#include "symbols/base/symbol.h"
#include "symbols/worker/shared_code.h"

typedef struct Folding Folding;

/* The arguments must outlive the result. `dwarf` may be NULL. */
Folding *folding_new(Module *module, SymbolTable *table, Plt *plt, DebugInfo *dwarf,
                     SymbolNamer *name, void *context);
void folding_free(Folding *folding);

/* The shared name of the code at `address`, or NULL if that is one function's. It lives as long as
 * `folding`. */
const char *folding_name(Folding *folding, uint64_t address);

/* A call that led to some code. */
typedef struct {
	const char *callee; /* as folding_callee gave it, in the caller's module; NULL if unknown */
	uint64_t address;   /* 0 unless it is in this module */
} FoldedCall;

/* `frames` has the DebugFrames at `address`. If the code there is shared, replaces them with those
 * of the twin that `call` tells, or else with one frame for all the twins. Sets `unit` if another
 * unit's lines are used. */
Sharing folding_revise(Folding *folding, uint64_t address, FoldedCall call, GArray *frames,
                       uint32_t *unit);

/* The name of the function that was written in the call whose last byte is at `address`, or NULL.
 * If that code is shared, `caller` is the twin that ran it, or NULL. Free it. */
char *folding_callee(Folding *folding, uint64_t address, const char *caller);
