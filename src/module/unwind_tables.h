/* A module's unwind tables, which are read on first use. Any thread may call these. */
#pragma once

#include "module/module.h"

/* Never NULL. */
const CfiIndex *module_cfi(Module *module);

/* NULL unless the module is a Go program. */
const GoTable *module_go_table(Module *module);
