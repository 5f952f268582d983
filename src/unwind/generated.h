/* Steps out of generated code that has no unwind table. Its frame pointer alone is not enough:
 * Python's trampolines keep none, and in a prologue, an epilogue or a leaf it is the caller's. So
 * the code is read from the target and followed to its return. */
#pragma once

#include "unwind/walk.h"

/* Moves the cursor to the caller. `place` is the cursor's frame, and `pc` its next instruction. */
StepResult generated_step(StackWalk *walk, CodeAddress place, uint64_t pc);
