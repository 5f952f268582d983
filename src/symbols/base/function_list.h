/* All the functions that a module's symbols name, for choosing among them. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef enum {
	LISTED_WHOLE,    /* clones too, such as f.isra.0, whose calls are the function's */
	LISTED_PIECE,    /* f.part.0: called only by f, or by an inlined copy of f's start */
	LISTED_COLD,     /* f.cold: it is only jumped to */
	LISTED_INDIRECT, /* an ifunc, at its resolver */
	LISTED_LABEL,    /* not declared as a function */
} ListedKind;

typedef struct {
	uint64_t start, end; /* link-time */
	const char *name;    /* demangled, without version or suffix */
	const char *suffix;  /* such as ".part.0", or "" */
	ListedKind kind;
} ListedFunction;

typedef struct {
	GArray *functions; /* by start. Each alias has an entry, the best known first. */
	GStringChunk *strings;
} FunctionList;

FunctionList *function_list_new(void);
void function_list_free(FunctionList *list);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FunctionList, function_list_free)

/* Appends `function`, with copies of its strings. */
void function_list_add(FunctionList *list, ListedFunction function);
