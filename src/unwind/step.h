/* One step from a frame to its caller: by its unwind table, as far as the code bears that out. */
#pragma once

#include "unwind/walk.h"

/* `place` is the cursor's frame, `rule` is its rule, and `pc` is its next instruction, at its
 * link-time address. `has_own_registers` if it was interrupted there, and not in a probe. */
StepResult step_to_caller(StackWalk *walk, UnwindRule *rule, CodeAddress place, uint64_t pc,
                          bool has_own_registers);
