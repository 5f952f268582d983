/* A module's probes and the units that carry them out, independent of where it is loaded. */
#pragma once

#include "probe/plan/lines.h"
#include "probe/plan/probe.h"

typedef struct {
	Module *module;
	Extent extent; /* of all that its code may refer to */
	GPtrArray *probes;
	GPtrArray *units;      /* by address */
	GPtrArray *by_cell;    /* the Probe of each cell */
	bool has_load_hook;    /* it is the dynamic loader, hooked to report new libraries */
	bool has_unwinder;     /* it has _Unwind_Find_FDE, whose hook all modules' stubs need */
	bool locks_memory;     /* it may call mlockall */
	bool may_load_code;    /* it may load libraries or run other programs */
	const char *refusal;   /* why the module can have no probe at all, or NULL */
	const char *uncounted; /* the name of a heap of its runtime's that has no probes, or NULL */
	bool is_compiled;      /* it is of functions that a runtime has compiled; see compiled_code.h */
	bool is_image;         /* see CompilerPart */
	const Compiler *compiler; /* that the module is another part of, or NULL */
	GStringChunk *strings;
} Plan;

/* An empty one; plan_build() fills it. */
Plan *plan_new(Module *module);
void plan_free(Plan *plan);

/* The index of the last unit that starts at or before `address`; their count if there is none. */
uint32_t plan_find_unit(const Plan *plan, uint64_t address);

/* Whether a unit starts at or after `start`, and before `end`. */
bool plan_has_unit_in(const Plan *plan, uint64_t start, uint64_t end);

/* Adds a probe of `symbol`, and its cells. */
Probe *plan_add_probe(Plan *plan, const ListedFunction *symbol, uint32_t tasks);

/* Takes tasks out of `planned`. The probe keeps the first reason, unless no task is left. */
void probe_drop_tasks(Probe *probe, uint32_t lost_tasks, const char *reason);
