/* Recognises the functions that allocate and free memory, by their names. */
#pragma once

#include "agent/role.h"
#include "module/module.h"
#include "symbols/base/function_list.h"

Role allocators_role(const ListedFunction *function);

/* The task that watches a function with this role. */
uint32_t allocators_task(Role role);

/* A quick test by the dynamic symbols: false for a shared library that defines no allocator. */
bool allocators_may_be_in(const Module *module);
