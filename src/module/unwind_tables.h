/* A module's unwind tables, which are read on first use. Any thread may ask for them. */
#pragma once

#include "module/module.h"

/* Never NULL. It also sets the module's `go_table`. */
const CfiIndex *module_cfi(Module *module);
