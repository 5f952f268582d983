/* Steps that no unwind table gives, worked out from the machine code and checked against it.
 * `place` is the cursor's frame, `rule` is its rule, and `pc` is its next instruction, at its
 * link-time address. */
#pragma once

#include "unwind/walk.h"

/* Supplies FP, which a sleeper's snapshot lacks, if the function's frame has a fixed size. */
bool inference_recover_fp(StackWalk *walk, UnwindRule *rule, CodeAddress place, uint64_t pc);

/* Moves the cursor to where an exit returns, if that is a return address. */
StepResult inference_take_exit(StackWalk *walk, const FrameExit *exit);

/* Moves the cursor to the return address at `slot`. The caller's FP is at `fp_slot`, or in the
 * register if that is 0. */
StepResult inference_return_from(StackWalk *walk, uint64_t slot, uint64_t fp_slot);

/* Moves the cursor to the caller by the frame record at FP, if that is no lower than `lowest`. */
StepResult inference_follow_fp(StackWalk *walk, CodeAddress place, uint64_t lowest);

/* Moves the cursor to the caller of code for which libunwind has no state. */
StepResult inference_step(StackWalk *walk, UnwindRule *rule, CodeAddress place, uint64_t pc);
