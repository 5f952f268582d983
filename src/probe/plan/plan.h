/* The probes of one module, wherever it is loaded: what was asked for, and the code to do it. */
#pragma once

#include "probe/plan/lines.h"
#include "probe/plan/reading.h"

typedef struct {
	int64_t *counts; /* of a LineGraph's cells, from the beginning */
	GArray *visits;  /* as they were last taken */
} LineCounts;

typedef struct Probe {
	ProbeReading reading; /* its facts, and its figures since they were last taken */
	bool has_changed, is_retired;
	uint32_t planned;      /* the tasks that it can do */
	uint32_t times_placed; /* how often it has been put in */

	uint32_t cell, first_line_cell; /* among those of its plan */
	LineGraph *graph;               /* NULL without TASK_LINES */
	LineCounts lines, gap_lines;    /* all, and the part from gaps in the sampling */
} Probe;

typedef struct {
	Module *module;
	GPtrArray *probes;
	GPtrArray *units;    /* by address */
	GPtrArray *by_cell;  /* the Probe of each cell */
	bool has_load_hook;  /* it is the dynamic loader, and tells of new libraries */
	bool has_unwinder;   /* with a hook, which the other modules' stubs need */
	bool locks_memory;   /* it may call mlockall */
	bool may_load_code;  /* it may load libraries or run other programs */
	const char *refusal; /* why the module can have no probe at all, or NULL */
	GStringChunk *strings;
} Plan;

/* Never NULL. A module that nothing is asked of has a plan without units. */
Plan *plan_new(Module *module, Symbolizer *symbolizer, const ProbeChooser *chooser);
void plan_free(Plan *plan);

/* The index of the last unit that starts at or before `address`; their count if there is none. */
uint32_t plan_find_unit(const Plan *plan, uint64_t address);

/* Whether a unit starts at or after `start`, and before `end`. */
bool plan_has_unit_in(const Plan *plan, uint64_t start, uint64_t end);

/* Says why a probe does less than was asked, unless that has been said. */
void probe_drop_tasks(Probe *probe, uint32_t lost_tasks, const char *reason);

/* Or its loader. */
bool plan_is_c_library(const Module *module);
