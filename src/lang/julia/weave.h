/* Turns the unwound chain of a Julia process into the one that is shown. */
#pragma once

#include "lang/julia/process.h"
#include "module/snapshot.h"

/* For a chain that was unwound live, with its thread still stopped: the JuliaStackPieces that
 * julia_weave needs, or NULL if there are none. */
GArray *julia_copy_stack_pieces(const JuliaProcess *process, pid_t tid, const CallChain *chain);

/* `pieces` may be NULL. */
void julia_weave(JuliaProcess *process, const GArray *pieces, CallChain *chain);
