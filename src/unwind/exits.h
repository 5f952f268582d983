/* Applies what a file's own instructions do on their way to a return or a jump. */
#pragma once

#include "unwind/walk.h"

/* The exit of the frame at `place`, whose next instruction is at the link-time address `pc`. The
 * result is never NULL, and is kept in the rule. */
const FrameExit *exits_find(UnwindRule *rule, CodeAddress place, uint64_t pc);

/* The registers that the cursor's frame will have after an exit that returns or jumps. Nothing
 * checks that their PC is in code. */
bool exits_apply(StackWalk *walk, const FrameExit *exit, Registers *after);
