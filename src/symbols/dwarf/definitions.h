/* Finds a function's entry in a unit by its name. That is the only way to the entry of a function
 * that was folded into another, which has lost its addresses. */
#pragma once

#include "symbols/dwarf/function_names.h"

typedef struct Definitions Definitions;

/* `names` must outlive the result. */
Definitions *definitions_new(FunctionNames *names);
void definitions_free(Definitions *definitions);

/* The entry for the copy of the function `name` that is at `address`, or was folded into the code
 * there. Its unit is NULL if there is none, or if overloads cannot be told apart. */
DieRef definitions_find(Definitions *definitions, CompileUnit *unit, const char *name,
                        uint64_t address);

/* What has become of the code of a function's entry. */
typedef enum {
	CODE_ELSEWHERE,
	CODE_NEVER_EMITTED, /* the compiler folded it, or inlined it everywhere */
	CODE_DISCARDED,     /* by the linker */
	CODE_HERE,
} CodeFate;

CodeFate definition_fate(DieRef entry, uint64_t address);
