/* What probes counted and measured, by function and by line, beside the time that samples give. */
#pragma once

#include "analysis/histogram.h"
#include "analysis/shown_stacks.h"
#include "analysis/stack_node.h"

/* The probes of one function, summed: a function that the compiler cloned has several. */
typedef struct {
	uint32_t probe;    /* the first of its probes */
	uint32_t function; /* FUNCTION_UNNAMED if the profile knows only the probe's name */
	uint32_t asked, done, done_by_all; /* PROBE_ bits */
	const char *reason;                /* why less was done than asked, or "" */
	bool active, partial, inlined;
	uint32_t sharers; /* the functions whose code this is: 1, unless they were folded */
	double calls;
	double sampled_calls; /* without the calls made while nothing was sampled */
	MeasuredTimes measured;
	/* From samples, without inlined copies and the probes' own code. NAN if the function has no
	 * samples, or if they are of other calls than those that were counted. */
	double self_per_call_ns, per_call_ns;
} CountedFunction;

typedef struct {
	ProfileFrame place;
	double visits, sampled_visits;
	double per_visit_ns; /* as per_call_ns */
} CountedLine;

typedef struct {
	GArray *functions;        /* of CountedFunction */
	GArray *lines;            /* of CountedLine, by function, file and line */
	uint32_t placed, skipped; /* probes */
	bool timed;               /* whether any function has timed calls */
	uint32_t *by_function, *by_probe, *code_functions; /* private */
} Counts;

#define counts_at(counts, index) (&g_array_index((counts)->functions, CountedFunction, index))
#define counts_line_at(counts, index) (&g_array_index((counts)->lines, CountedLine, index))

/* NULL for a profile without probes. `nodes` are a selection's, in a metric of time. */
Counts *counts_new(const Profile *profile, const Ownership *ownership, const ShownStacks *shown,
                   const Filter *filter, const StackNode *nodes);
void counts_free(Counts *counts);

/* These take NULL for `counts`, and return NULL for what has no probe. */
const CountedFunction *counts_of_function(const Counts *counts, uint32_t function);
const CountedLine *counts_of_line(const Counts *counts, ProfileFrame place);

/* The function whose probe would count the calls behind a node. That is the node's own, except that
 * a twin's calls are those of the code that it shares. */
uint32_t counts_function_of_node(const Counts *counts, const Profile *profile,
                                 const StackNode *node);

const CountedFunction *counts_of_probe(const Counts *counts, uint32_t probe);

/* Counts have no time, thread or stack, so they cannot follow a filter that drops samples. */
bool counts_can_follow(const Filter *filter);
