/* Recognises by their names the functions whose arguments the agent reads: allocators, and the
 * safety hooks. Those get a hook only so that the other probes do no harm. They are the C library's
 * wrappers of some system calls, and the unwinder's search for an FDE. */
#pragma once

#include "agent/shm.h"
#include "module/module.h"
#include "symbols/base/function_list.h"

Role role_of_allocator(const ListedFunction *function);

/* If one of `tasks` hooks the function, narrows them to those that do. Otherwise ROLE_NONE. */
Role role_of_safety_hook(const ListedFunction *function, uint32_t *tasks);

/* Quicker than listing a module's functions. The first goes by the dynamic symbols, and is false
 * only for a shared library that defines no allocator. */
bool roles_may_have_allocator(const Module *module);
bool roles_has_unwinder(const Module *module);
