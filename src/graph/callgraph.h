/* Who calls whom, as a graph that is pruned to a size one can read. */
#pragma once

#include "analysis/selection.h"
#include "compare/change.h"

/* All zero, only the filter's thresholds prune. */
typedef struct {
	double min_percent; /* a lower threshold, besides the filter's */
	double max_percent; /* functions whose total is above this are left out; 0 for no limit */
	uint32_t nodes;     /* beyond so many, those that tell least are left out; 0 for no limit */
	uint32_t edges;     /* likewise the cheapest, but for those that connect a node */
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
	bool indirect; /* it passes through functions that were left out */
	bool inlined;  /* every one of these calls is; never set in a comparison */
} GraphEdge;

typedef struct {
	GArray *nodes, *edges;       /* both with the dearest first */
	uint32_t cheap, dear, plain; /* functions left out: by each threshold, and for lack of room */
	uint32_t edges_cut;          /* between nodes that are there */
	Cost shown[SIDE_COUNT];      /* the sum of the nodes' self costs */
} CallGraph;

/* `sides` is one selection, or the two of a comparison; then what either side would show is shown.
 * `pinned`, by function or NULL, marks those that no limit prunes. Every node can be reached from
 * one that starts a stack, once that stack is pruned. */
CallGraph *callgraph_new(const Selection *sides, uint32_t side_count, const bool *pinned,
                         const GraphLimits *limits);
void callgraph_free(CallGraph *graph);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CallGraph, callgraph_free)

/* The larger of a cost's two sides. */
static inline double graph_weight(const Cost *sides)
{
	return MAX(sides[BEFORE].amount, sides[AFTER].amount);
}
