/* The runtimes that keep a heap of their own, of which malloc sees little or nothing: how each is
 * recognised, and which of its functions allocate, where that is known. */
#pragma once

#include "agent/shm.h"
#include "lang/base/language.h"
#include "symbols/base/function_list.h"

typedef struct {
	const char *name; /* demangled; NULL ends a list */
	Role role;
	bool is_optional; /* a compiler may have inlined it, and the totals are right without it */
} HeapFunction;

typedef struct {
	const char *name; /* completes "Not counted: ", and has no semicolon */

	/* A module holds the runtime if any of these says so. */
	const char *files;  /* a pattern of fnmatch's extended kind */
	const char *symbol; /* that it exports */
	const Language *language;

	const HeapFunction *functions; /* NULL if its allocations cannot be counted */
} OwnHeap;

/* The heap of the runtime that a module holds, or NULL. */
const OwnHeap *own_heap_of(Module *module);

/* Whether the module's functions include all that are needed to count the heap's allocations. */
bool own_heap_can_be_counted(const OwnHeap *heap, const FunctionList *list);

/* Only for a heap that can be counted. */
Role own_heap_role(const OwnHeap *heap, const ListedFunction *function);
