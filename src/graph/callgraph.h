/* Who calls whom, as a graph that is pruned to a size one can read. */
#pragma once

#include "analysis/selection.h"
#include "compare/change.h"

/* With all of these 0, only the filter's thresholds prune. */
typedef struct {
	double min_percent; /* a lower threshold, besides the filter's */
	double max_percent; /* functions whose total is above this are left out; 0 for no limit */
	uint32_t nodes;     /* beyond so many, the least informative are left out; 0 for no limit */
	uint32_t edges;     /* likewise the cheapest edges, unless they keep a node connected */
} GraphLimits;

/* For a user who gave no threshold. */
extern const GraphLimits graph_limits_readable;

/* Here and in an edge, costs are by side, and a sample counts once however deep it recurses. */
typedef struct {
	uint32_t function;
	Cost self[SIDE_COUNT], total[SIDE_COUNT];
} GraphNode;

typedef struct {
	uint32_t caller, callee; /* functions */
	Cost cost[SIDE_COUNT];
	bool indirect; /* the calls pass through functions that were left out */
	bool inlined;  /* all of these calls are inlined; never set in a comparison */
} GraphEdge;

typedef struct {
	GArray *nodes, *edges; /* both with the most expensive first */
	/* Functions left out: under the lower threshold, over the upper one, and for lack of room. */
	uint32_t cheap, expensive, surplus;
	uint32_t edges_cut;     /* left out between nodes that are shown */
	Cost shown[SIDE_COUNT]; /* the sum of the nodes' self costs */
} CallGraph;

/* `sides` is one selection, or the two of a comparison; then what either side would show is shown.
 * `always_shown`, by function or NULL, marks those that no limit prunes. Every node can be reached
 * from the outermost shown function of some stack. */
CallGraph *callgraph_new(const Selection *sides, uint32_t side_count, const bool *always_shown,
                         const GraphLimits *limits);
void callgraph_free(CallGraph *graph);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CallGraph, callgraph_free)

/* The larger of a cost's two sides. */
static inline double graph_weight(const Cost *sides)
{
	return MAX(sides[BEFORE].amount, sides[AFTER].amount);
}
