/* Makes a module's plan: picks the functions that get probes or hooks, and plans each. */
#pragma once

#include "probe/plan/plan.h"
#include "symbols/symbolizer.h"

/* Never NULL. A module that nothing is asked of has a plan without units. `name_filter` is as
 * for symbolizer_functions(). */
Plan *plan_build(Module *module, Symbolizer *symbolizer, const ProbeChooser *chooser,
                 char *const *name_filter);

/* True of the dynamic loader too. */
bool plan_is_c_library(const Module *module);
