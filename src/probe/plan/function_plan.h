/* Builds the units of one function: its own range, the parts split off it, and the functions that
 * its timed calls go on in. Private to plan.c. */
#pragma once

#include "agent/role.h"
#include "probe/plan/plan.h"

typedef struct {
	const ListedFunction *symbol;
	uint32_t tasks;   /* that it is yet expected to do */
	Probe *probe;     /* NULL if nobody asked for it */
	GPtrArray *units; /* its own first; NULL until it has been tried */
	bool has_exits;
	Role role;
	ListedFunction unnamed; /* its symbol, if the module has none for it */
} FunctionPlan;

typedef struct {
	Plan *plan;
	CodeScan *scan;
	Symbolizer *symbolizer;
	GHashTable *functions;       /* by start */
	GHashTable *taken_fragments; /* the starts of those that a family has taken */
	GHashTable *exported;        /* addresses; NULL unless it is the C library or the loader */
	bool is_wanted;              /* by the chooser */
	uint32_t safety_tasks;
	uint32_t heap_tasks;
} PlanBuilder;

/* The one at this symbol's start, made if need be. */
FunctionPlan *function_plan_get(PlanBuilder *builder, const ListedFunction *symbol);
void function_plan_free(FunctionPlan *function);

/* These add its units to the plan. Give all that need it to the first before any to the second. */
void function_plan_build_whole(PlanBuilder *builder, FunctionPlan *function);
void function_plan_build_entry(PlanBuilder *builder, FunctionPlan *function);
