/* A module's unwind tables, which are read on first use. Any thread may ask for them. */
#pragma once

#include "module/go_table.h"
#include "module/module.h"

/* Never NULL. */
const CfiIndex *module_cfi(Module *module);

/* NULL unless Go 1.18 or later built the module. */
const GoTable *module_go_table(Module *module);
