/* The names that Julia gives to functions and symbols, and those by which they are shown. */
#pragma once

#include "lang/julia/heap.h"

/* "Module.name", or "name" in Main or with a NULL module. The body of a method with keywords goes
 * by the method's name, and an anonymous function is "{closure}", after that of its parent if Julia
 * tells it. The result is interned. */
const char *julia_shown_name(const char *name, const char *module);

/* Whether Julia's name is that of the body of a method with keywords. Two more methods, with the
 * plain name and the same line, only fill in the keywords and call it. */
bool julia_is_keyword_body(const char *name);

/* Whether `wrapper` is one of those two for `body`. Their names may be NULL. */
bool julia_passes_keywords_to(const JuliaMethod *wrapper, const JuliaMethod *body);

/* A function symbol of an image or a compiled object, at link-time addresses. */
typedef struct {
	uint64_t start, end;
	bool is_wrapper; /* it only adapts or passes on a call, as jfptr_NAME_1 does */
} JuliaSymbol;

/* By address. */
GArray *julia_list_symbols(const ElfFile *file);
