/* Builds the units of one function: its own range, the fragments that were split off it, and the
 * functions that it tail-calls, if it is timed. For plan_builder.c and compiled_code.c. */
#pragma once

#include "probe/plan/own_heaps.h"
#include "probe/plan/plan.h"

typedef struct {
	const ListedFunction *symbol;
	uint32_t tasks;   /* those that have not proved impossible */
	Probe *probe;     /* NULL for a safety hook or a tail callee */
	GPtrArray *units; /* its whole units, the entry's first; NULL until that was tried */
	bool has_exits;
	Role role;
	ListedFunction unnamed; /* `symbol` points here if the module has none for it */
} FunctionPlan;

typedef struct {
	Plan *plan;
	CodeScan *scan;
	Symbolizer *symbolizer;
	Module *source;                /* that has the lines of the code, */
	uint64_t source_bias;          /* at addresses that are this much lower than the plan's */
	GHashTable *functions;         /* FunctionPlan, by start */
	GHashTable *taken_fragments;   /* the starts of the ranges that some function has moved whole */
	GHashTable *exported;          /* addresses; NULL except in the C library and the loader */
	bool is_wanted;                /* the chooser wants this module */
	const char *const *publishers; /* as in Compiler; NULL unless they are to be hooked */
	uint32_t safety_tasks;
	uint32_t heap_tasks;
	const OwnHeap *own_heap; /* the module's, if that is to be counted */
} PlanBuilder;

/* With empty tables, and the plan's module for a source. */
PlanBuilder plan_builder_init(Plan *plan, Symbolizer *symbolizer);
void plan_builder_clear(PlanBuilder *builder);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PlanBuilder, plan_builder_clear)

/* The function at this symbol's start, added to the builder if need be. */
FunctionPlan *function_plan_get(PlanBuilder *builder, const ListedFunction *symbol);
void function_plan_drop_tasks(FunctionPlan *function, uint32_t tasks, const char *reason);

/* These add a function's units to the plan. Call the first for all functions before the second for
 * any, since one function's tail calls can make another whole. */
void function_plan_build_whole(PlanBuilder *builder, FunctionPlan *function);
void function_plan_build_entry(PlanBuilder *builder, FunctionPlan *function);
