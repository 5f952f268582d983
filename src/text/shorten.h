/* Shorter forms of one demangled name. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct {
	const char *ellipsis; /* stands for template arguments; NULL leaves every scope as it is */
	int template_depth;   /* how many levels of them are kept */
	bool first_argument;  /* of those levels, only the first argument */
	bool parameters;
} NameStyle;

/* Always drops a return type, ABI tags and Rust's hash. Text that does not parse stays whole.
 * Shared code keeps its first few names. Takes linear time. Free with g_free. */
char *name_shorten(const char *name, NameStyle style);

/* Without the return type and the parameters, but otherwise whole. Free with g_free. */
char *name_without_signature(const char *name);

/* The offset at which a function's own name starts, after its scopes. */
size_t name_own_part(const char *name);
