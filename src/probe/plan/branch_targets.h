/* Finds every place at which control can enter a module's functions: from branches, jump tables,
 * and code addresses in data. A probe's jump must not overwrite any of them. */
#pragma once

#include "probe/plan/code_scan.h"

CodeScan *branch_targets_find(Module *module, FunctionList *functions);
