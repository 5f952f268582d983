/* The kernel copies only the stack that a thread is on. For Go it also follows the frame pointers,
 * which lead on into the goroutine's stack. */
#pragma once

#include "unwind/walk.h"

/* Moves the cursor to the caller of a Go function, by the snapshot's `by_fp`. */
bool go_fp_step(StackWalk *walk, const UnwindRule *rule, CodeAddress place);
