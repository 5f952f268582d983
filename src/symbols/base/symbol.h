/* What an address resolves to, and the options for reading symbols. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
	const char *function;      /* demangled in full, without clone suffixes; never empty */
	const char *declared_file; /* with the line, tells apart functions of one name; or NULL */
	uint32_t declared_line;
	const char *file; /* NULL if unknown */
	uint32_t line;
	uint32_t declared_column; /* only in a script; else 0 */
	const char
	    *module; /* the path of its language's module, as for profile_intern_module; or NULL */
} SymbolFrame;

/* Whether other functions were folded into the same code. */
typedef enum {
	SHARING_NONE,
	SHARING_FOLDED,      /* they were, and the function's name lists them all */
	SHARING_CHOSEN,      /* they were, and the frames are those of the one that was called */
	SHARING_THUNK,       /* this function was, and only a jump to the shared code is left of it */
	SHARING_UNTRACEABLE, /* none is seen, but the compiler leaves no trace of some */
} Sharing;

typedef struct {
	const SymbolFrame *frames; /* from the innermost inlined function to the real one */
	uint32_t frame_count;      /* at least 1 */
	uint64_t code_start;       /* the real function's contiguous code around the address; */
	uint64_t code_end;         /* empty if unknown */
	bool provisional;          /* JIT code: it can be named later, or replaced, so ask again */
	uint32_t unit;             /* tells the module's compilation units apart */
	Sharing sharing;
} Symbol;

/* What was found for a module, worded for users. */
typedef struct {
	const char *symbols; /* such as "DWARF", "symbol table", "dynamic symbols", "none" */
	const char *advice;  /* how to get what is missing, or ""; NULL for unnamed generated code */
	const char *warning; /* what is damaged, or NULL */
} SymbolStatus;

typedef struct {
	const char *const *debug_directories; /* searched before /usr/lib/debug; may be NULL */
	unsigned time_limit_ms; /* of CPU for one answer, or the module is given up; 0: 30 s */
	bool in_process;        /* no child process, so no protection from a damaged file */
} SymbolOptions;
