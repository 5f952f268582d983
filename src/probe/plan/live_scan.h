/* The branch-target scan of one function that a runtime has compiled, read from the process. Such
 * code is entered only at its start, and has no landing pads, so no other code need be scanned. */
#pragma once

#include "probe/plan/code_scan.h"

/* `module` has no ELF file, and `function` lists just the one, at its address in the process of
 * thread `tid`. The scan's `text` is empty if the code cannot be read. `references` takes the
 * addresses that the code calls or loads. */
CodeScan *live_scan_new(Module *module, FunctionList *function, pid_t tid, GArray *references);
