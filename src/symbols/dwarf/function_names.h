/* The name and declaration of the function that a DWARF entry belongs to. All copies of a function,
 * inlined or not, get the same answer. */
#pragma once

#include "symbols/dwarf/compile_unit.h"

typedef struct FunctionName FunctionName;

struct FunctionName {
	char *name;          /* NULL if the entry leads to none */
	SourceLine declared; /* unknown unless both parts are known */
	const char *symbol;  /* the symbol of an external function that is not mangled, or NULL */
	bool partial;        /* a C++ name that may lack its scope, as with -gline-tables-only */
	bool is_openmp;      /* the outlined body of an OpenMP construct */
	const FunctionName *openmp_parent; /* the function around that, which gcc records; or NULL */
};

typedef struct FunctionNames FunctionNames;

FunctionNames *function_names_new(void);
void function_names_free(FunctionNames *names);

/* Never NULL; lives as long as `names`. */
const FunctionName *function_names_get(FunctionNames *names, DieRef entry);

/* Only the name, which the caller frees, and the symbol: far cheaper, as no line table is read.
 * `seen` is a set of the mangled names so far; a function that is in it gets no name. */
FunctionName function_names_get_brief(FunctionNames *names, DieRef entry, GHashTable *seen);
