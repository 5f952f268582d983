/* Which functions allocate, free and remap, by their names. */
#pragma once

#include "module/module.h"
#include "runtime/heap_board.h"
#include "symbols/function_list.h"

HeapRole allocators_role(const ListedFunction *function);

/* The task that watches a function with this role. */
uint32_t allocators_task(HeapRole role);

/* From its dynamic table alone: false for a library that has none of them. */
bool allocators_may_be_in(const Module *module);
