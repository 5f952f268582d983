/* Makes and caches the plans. It works on a thread of its own, because the symbol worker must not
 * be a child of the tracer's thread, which would take it for a tracee. */
#pragma once

#include "probe/plan/compiled_code.h"

typedef struct Planner Planner;

/* The arguments must outlive the planner. */
Planner *planner_new(const SymbolOptions *symbols, const ProbeChooser *chooser, ModuleSet *modules);
void planner_free(Planner *planner);

/* Promises that the chooser wants only C++ functions whose names have one of these words, which
 * makes later plans quicker. NULL, as at first, promises nothing. Takes over the words. */
void planner_set_name_filter(Planner *planner, char **name_filter);

/* Whether a module is one that can have probes. */
bool planner_takes(const Module *module);

/* The module's plan, or NULL if it has not been made. */
Plan *planner_find(const Planner *planner, const Module *module);

/* Makes the plan if need be, calling `while_waiting` every 20 ms meanwhile. */
Plan *planner_get(Planner *planner, Module *module, void (*while_waiting)(void *data), void *data);

/* As compiled_code_choose() and compiled_code_plan(), with `while_waiting` as above. The planner
 * keeps the plans; free only their list. */
void planner_choose_compiled(Planner *planner, CompiledCode *code, const Maps *maps,
                             void (*while_waiting)(void *data), void *data);
GPtrArray *planner_plan_compiled(Planner *planner, CompiledCode *code,
                                 const CompiledProcess *process, void (*while_waiting)(void *data),
                                 void *data);

/* The compiler that a planned module is a part of, or NULL. */
const Compiler *planner_compiler(const Planner *planner);

/* The set of the names of all compiled functions that were seen. */
GHashTable *planner_compiled_names(const Planner *planner);

/* The plans of compiled code and its compiler, and of modules with this path, will be made anew.
 * Their probes are no longer active. */
void planner_retire(Planner *planner, const char *path);

/* All plans that were ever made, retired ones too, in that order. */
const GPtrArray *planner_plans(const Planner *planner);

/* As symbolizer_functions() and symbolizer_inlined(). */
FunctionList *planner_functions(Planner *planner, Module *module);
GPtrArray *planner_inlined(Planner *planner, Module *module);

/* The module that is being read just now, or NULL. Any thread may call this. */
const Module *planner_current_module(const Planner *planner);
