/* Which functions allocate and free, by their names. */
#pragma once

#include "agent/role.h"
#include "module/module.h"
#include "symbols/base/function_list.h"

Role allocators_role(const ListedFunction *function);

/* The task that watches a function with this role. */
uint32_t allocators_task(Role role);

/* From its dynamic table alone: false for a library that has none of them. */
bool allocators_may_be_in(const Module *module);
