/* The functions that a runtime has compiled in one process: chooses among those that are new, and
 * plans their probes. Such plans have the process's own addresses, and so no bias. */
#pragma once

#include "lang/runtimes.h"
#include "probe/plan/plan.h"
#include "symbols/symbolizer.h"

typedef struct CompiledCode CompiledCode;

/* What all processes share. */
typedef struct {
	const ProbeChooser *chooser;
	Symbolizer *symbolizer;
	Module *nowhere;    /* the module of the plans; it has no file */
	GHashTable *names;  /* takes the interned name of every function that is seen */
	GHashTable *places; /* CodeAddress by function and start, so that a probe keeps its own */
} CompiledContext;

/* A process as it is just now. */
typedef struct {
	const Maps *maps;
	const RuntimeSample *runtimes; /* they name its code */
	bool follows_tasks;            /* else calls cannot be timed */
} CompiledProcess;

/* NULL unless the process has a compiler that can be read. With the code of a `parent` that it was
 * forked from, the functions that were chosen there are left out. */
CompiledCode *compiled_code_new(const Maps *maps, const CompiledCode *parent);
void compiled_code_free(CompiledCode *code);

const Compiler *compiled_code_compiler(const CompiledCode *code);

/* Offers the new functions to the chooser. */
void compiled_code_choose(CompiledCode *code, const CompiledContext *context, const Maps *maps);

/* Whether some that were chosen have no plan yet. */
bool compiled_code_has_chosen(const CompiledCode *code);

/* Plans those whose code is written, in one Plan for each stretch of memory. The caller owns them.
 */
GPtrArray *compiled_code_plan(CompiledCode *code, const CompiledContext *context,
                              const CompiledProcess *process);
