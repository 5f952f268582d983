/* Steps out of generated code by the unwind table that a jitdump file has for it. Runtimes write
 * wrong ones, so this is only for where the code does not tell, and the result is checked. */
#pragma once

#include "unwind/walk.h"

/* Moves the cursor from its frame, `place`, to the caller; or leaves it, and returns false. */
bool jit_table_step(StackWalk *walk, const CodeSource *source, CodeAddress place);
