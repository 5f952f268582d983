/* Steps that no unwind table gives, worked out from the machine code and checked against it.
 * `place` is the cursor's frame; `pc` is its next instruction, at its link-time address. */
#pragma once

#include "unwind/walk.h"

/* Supplies FP, which a sleeping thread's snapshot lacks, if the function's frame has a fixed size.
 */
bool inference_recover_fp(Walk *walk, Rule *rule, CodeAddress place, uint64_t pc);

/* Moves the cursor to the caller of code that has no table. False if none can be established. */
bool inference_step(Walk *walk, CodeAddress place, uint64_t pc);

/* Whether `place` is in its module's entry stub, which has no caller and often no table. */
bool inference_is_entry(CodeAddress place);
