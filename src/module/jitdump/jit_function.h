/* One piece of generated code, as a jitdump file describes it. Reference-counted. */
#pragma once

#include "module/cfi.h"

typedef struct {
	uint64_t start; /* it lasts until the next one starts, or the function ends */
	const char *file;
	uint32_t line; /* 0, with no file, if the code has none */
} JitLine;

typedef struct {
	uint64_t start, end;
	char *name;
	GBytes *code;  /* as it was when the record was written; NULL if the writer left it out */
	GArray *lines; /* JitLine, by address */
	CfiIndex *cfi; /* NULL if it has no unwind table */
	GStringChunk *files;
	/* When other code took its place, or NEVER. Only for the thread that calls jitdump_find. */
	int64_t until_ns;
} JitFunction;

/* A function's records, each without the header that all records have. */
typedef struct {
	uint64_t start, end; /* where it is now, if it has moved since these were written */
	ByteReader load;
	ByteReader lines, unwinding; /* may be empty */
	uint64_t line_bias;          /* by which the lines' addresses are too high */
	bool is_from_v8;
} JitRecords;

/* NULL if `load` is damaged. Damaged lines or unwind tables are left out. */
JitFunction *jit_function_parse(const JitRecords *records);

/* Both accept NULL. */
JitFunction *jit_function_ref(JitFunction *function);
void jit_function_unref(JitFunction *function);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JitFunction, jit_function_unref)
