/* Makes and keeps the plans, on a thread of its own: the symbol reader must not be a child of the
 * tracer's, which would take it for a tracee. */
#pragma once

#include "probe/plan/plan.h"

typedef struct Planner Planner;

/* Both arguments must outlive it. */
Planner *planner_new(const SymbolOptions *symbols, const ProbeChooser *chooser);
void planner_free(Planner *planner);

/* Promises that the chooser wants only C++ functions whose names have one of these words, which
 * makes later plans quicker. NULL, as at first, promises nothing. Takes over the words. */
void planner_seek(Planner *planner, char **name_filter);

/* Whether a module is one that can have probes. */
bool planner_takes(const Module *module);

/* NULL unless it has been made. */
Plan *planner_find(const Planner *planner, const Module *module);

/* Makes it if need be. Meanwhile, calls `tend` often. */
Plan *planner_get(Planner *planner, Module *module, void (*while_waiting)(void *data), void *data);

/* The plans of modules with this path will be made anew. Their probes are no longer active. */
void planner_retire(Planner *planner, const char *path);

/* All that were ever made, in that order. */
const GPtrArray *planner_plans(const Planner *planner);

/* As symbolizer_functions() and symbolizer_inlined(). */
FunctionList *planner_functions(Planner *planner, Module *module);
GPtrArray *planner_inlined(Planner *planner, Module *module);

/* For any thread: the module that it is reading just now, or NULL. */
const Module *planner_reading(const Planner *planner);
