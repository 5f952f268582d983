/* Steps through Go's code, by Go's own table, and between the stacks of one of its threads: the
 * goroutine's, and the system stack on which the runtime and C code run. */
#pragma once

#include "unwind/walk.h"

/* For a rule that `is_go`. */
StepResult go_step(StackWalk *walk, UnwindRule *rule, CodeAddress place);
