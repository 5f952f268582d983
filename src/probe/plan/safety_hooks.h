/* Recognises the functions that get a hook only so that the other probes do no harm: the C
 * library's wrappers of some system calls, and the unwinder's search for an FDE. */
#pragma once

#include "agent/role.h"
#include "module/module.h"
#include "symbols/base/function_list.h"

/* If one of `tasks` hooks the function, narrows them to those that do. Otherwise ROLE_NONE. */
Role safety_hooks_role(const ListedFunction *function, uint32_t *tasks);

/* Whether the module has an unwinder of its own. Quicker than listing its functions. */
bool safety_hooks_has_unwinder(const Module *module);
