/* What probes need of a runtime that compiles its functions to machine code, which no symbol table
 * names as they are shown. That code must stay in place for good, and be entered only at the starts
 * of functions. */
#pragma once

#include "module/maps.h"

/* One specialisation of a function. The strings are never freed. */
typedef struct {
	uint64_t start, end;       /* in the process */
	const char *name, *module; /* as a profile has them; the second is a path */
	const char *file;          /* with `line`, tells functions of one name apart */
	uint32_t line;
} CompiledFunction;

typedef enum {
	PART_NONE,
	PART_LAUNCHER, /* it loads the rest of the runtime */
	PART_COMPILER, /* it has the publishers */
	PART_IMAGE,    /* it has functions that were compiled earlier, which list_new() gives too */
} CompilerPart;

/* One reader is for one thread at a time. It reads memory through the thread of the `maps`. */
typedef struct {
	CompilerPart (*part_of)(const Module *module);

	/* When one of these functions returns, new code is listed and in place, and none has run. They
	 * are given by a part of their demangled names, and end with NULL. */
	const char *const *publishers;

	/* For the user: which calls have no code to probe, and why a name may match none. */
	const char *uncounted_note, *unmatched_hint;

	/* NULL if the process has no such compiler yet, or one that cannot be read. */
	void *(*open)(const Maps *maps);
	void (*close)(void *reader);

	/* Appends the CompiledFunctions that are new since the last call. Some may be listed before
	 * their code is written. */
	void (*list_new)(void *reader, const Maps *maps, GArray *functions);

	/* Whether a function only passes its calls on to other code of the same function, which would
	 * count them again. `references` are the addresses that its code calls or loads. */
	bool (*only_forwards)(void *reader, const CompiledFunction *function, const GArray *references);
} Compiler;
