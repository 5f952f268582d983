/* The functions of Julia's runtime that lie between a Julia caller and its callee. */
#pragma once

#include "module/elf_file.h"

typedef enum {
	JULIA_ROLE_NONE,
	JULIA_ROLE_DISPATCH,    /* finds the method for a call, and calls it */
	JULIA_ROLE_COMPILE,     /* infers and compiles one that was found */
	JULIA_ROLE_FORWARD,     /* passes a call on, as for a splat */
	JULIA_ROLE_EVALUATE,    /* does so for top-level code, whose place it keeps in two variables */
	JULIA_ROLE_INTERPRET,   /* has the interpreter's state for one method or top-level statement */
	JULIA_ROLE_INTERPRETER, /* works on that state */
} JuliaRole;

/* The table for libjulia-internal, which julia_role_at takes. */
GArray *julia_roles_read(const ElfFile *runtime);
JuliaRole julia_role_at(const GArray *roles, uint64_t address);
