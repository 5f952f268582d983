#include "graph/callgraph.h"

#include <math.h>
#include <string.h>

#include "analysis/pairs.h"

const GraphLimits graph_limits_readable = { .min_percent = 0.5, .nodes = 40, .edges = 60 };

typedef struct {
	const Selection *sides;
	uint32_t side_count, function_count;
	const bool *always_shown;
	const GraphLimits *limits;
	GraphNode *functions; /* by function */
	bool *kept;           /* likewise */
	CallGraph *graph;
} GraphBuilder;

/* The edges between the kept functions, before any is cut. */
typedef struct {
	uint32_t *keys;   /* by stack node: the edge that leads to it, or 0 */
	GraphEdge *edges; /* by key; the first is unused */
	uint32_t count;
} AllEdges;

static void all_edges_clear(AllEdges *all)
{
	g_free(all->keys);
	g_free(all->edges);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(AllEdges, all_edges_clear)

static void tally_functions(GraphBuilder *builder)
{
	for (uint32_t side = 0; side < builder->side_count; side++) {
		g_autofree Tally *tallies = selection_tally_functions(&builder->sides[side]);
		for (uint32_t id = 0; id < builder->function_count; id++) {
			builder->functions[id].function = id;
			builder->functions[id].self[side] = tallies[id].self;
			builder->functions[id].total[side] = tallies[id].total;
			builder->kept[id] |= !cost_is_zero(tallies[id].total);
		}
	}
}

/* An inlined frame shares its caller's location. A recursive call can too, but its frame is the
 * outermost one of that location. */
static bool is_inlined(const Selection *selection, const StackNode *node)
{
	const ProfileFrame *frames;
	uint32_t count = selection_frames(selection, node->location, &frames);

	return node->location == selection->nodes[node->parent].location &&
	       memcmp(&node->frame, &frames[count - 1], sizeof *frames) != 0;
}

/* Joins each kept stack node to the nearest kept one above it. */
static AllEdges find_edges(const GraphBuilder *builder)
{
	const Selection *first = builder->sides;
	const StackNode *nodes = first->nodes;
	g_autoptr(GHashTable) numbers = pair_numbers_new();
	g_autofree uint32_t *nearest = g_new0(uint32_t, first->node_count);
	GArray *edges = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(GraphEdge)), 1);
	AllEdges all = { .keys = g_new0(uint32_t, first->node_count) };

	for (uint32_t at = 1; at < first->node_count; at++) {
		uint32_t above = nearest[nodes[at].parent];
		GraphEdge edge = { .caller = nodes[above].frame.function,
			               .callee = nodes[at].frame.function,
			               .indirect = above != nodes[at].parent };

		nearest[at] = builder->kept[edge.callee] ? at : above;
		if (!above || !builder->kept[edge.callee])
			continue;
		edge.inlined = builder->side_count == 1 && !edge.indirect && is_inlined(first, &nodes[at]);
		all.keys[at] = 1 + pair_number(numbers, edge.caller, edge.callee * 2 + edge.indirect);
		if (all.keys[at] == edges->len)
			g_array_append_val(edges, edge);
		g_array_index(edges, GraphEdge, all.keys[at]).inlined &= edge.inlined;
	}
	all.count = edges->len;
	all.edges = (GraphEdge *)g_array_free(edges, FALSE);
	for (uint32_t side = 0; side < builder->side_count; side++) {
		g_autofree Tally *tallies = selection_tally(&builder->sides[side], all.keys, all.count);
		for (uint32_t key = 1; key < all.count; key++)
			all.edges[key].cost[side] = tallies[key].total;
	}
	return all;
}

/* Rates how informative each function is. Its self cost counts most, then cost that forks or joins
 * there; a wrapper that only passes a call on gets next to nothing. */
static double *rate_functions(const GraphBuilder *builder)
{
	g_auto(AllEdges) all = find_edges(builder);
	g_autofree double *most_in = g_new0(double, builder->function_count);
	g_autofree double *most_out = g_new0(double, builder->function_count);
	double *ratings = g_new(double, builder->function_count);

	for (uint32_t key = 1; key < all.count; key++) {
		const GraphEdge *edge = &all.edges[key];
		if (edge->caller == edge->callee)
			continue;
		most_in[edge->callee] = MAX(most_in[edge->callee], graph_weight(edge->cost));
		most_out[edge->caller] = MAX(most_out[edge->caller], graph_weight(edge->cost));
	}
	for (uint32_t id = 0; id < builder->function_count; id++) {
		const GraphNode *node = &builder->functions[id];
		double total = graph_weight(node->total);
		double joins = most_in[id] > 0 ? total - most_in[id] : 0;
		double change = fabs(node->self[builder->side_count - 1].amount - node->self[0].amount);

		ratings[id] = graph_weight(node->self) + 2 * change + (total - most_out[id]) / 3 +
		              joins / 6 + total / 100;
	}
	return ratings;
}

static bool is_cheap(const GraphBuilder *builder, const Cost *costs)
{
	for (uint32_t side = 0; side < builder->side_count; side++) {
		const Selection *selection = &builder->sides[side];
		if (filter_shows(&selection->filter, costs[side], selection->total) &&
		    cost_percent(costs[side], selection->total) >= builder->limits->min_percent)
			return false;
	}
	return true;
}

static bool is_expensive(const GraphBuilder *builder, const Cost *costs)
{
	for (uint32_t side = 0; side < builder->side_count; side++)
		if (cost_percent(costs[side], builder->sides[side].total) <= builder->limits->max_percent)
			return false;
	return builder->limits->max_percent > 0 && builder->limits->max_percent < 100;
}

static int by_rating(const void *left, const void *right, void *data)
{
	const double *ratings = data;
	double a = ratings[*(const uint32_t *)left], b = ratings[*(const uint32_t *)right];

	return (a < b) - (a > b);
}

static void prune_functions(GraphBuilder *builder)
{
	CallGraph *graph = builder->graph;
	g_autofree double *ratings = builder->limits->nodes ? rate_functions(builder) : NULL;
	g_autoptr(GArray) rest = g_array_new(FALSE, FALSE, sizeof(uint32_t));

	for (uint32_t id = 0; id < builder->function_count; id++) {
		if (!builder->kept[id] || (builder->always_shown && builder->always_shown[id]))
			continue;
		builder->kept[id] = false;
		if (is_cheap(builder, builder->functions[id].total))
			graph->cheap++;
		else if (is_expensive(builder, builder->functions[id].total))
			graph->expensive++;
		else
			g_array_append_val(rest, id);
	}
	if (ratings && rest->len > builder->limits->nodes) {
		g_array_sort_with_data(rest, by_rating, ratings);
		graph->surplus = rest->len - builder->limits->nodes;
	}
	for (uint32_t i = 0; i < rest->len - graph->surplus; i++)
		builder->kept[g_array_index(rest, uint32_t, i)] = true;
}

static double weigh_stack_node(const GraphBuilder *builder, uint32_t at)
{
	return MAX(builder->sides[0].nodes[at].total.amount,
	           builder->sides[builder->side_count - 1].nodes[at].total.amount);
}

/* Marks the edges that keep the graph connected: the heaviest into each function. Those alone could
 * form a cycle that nothing enters, so the edge into the function's heaviest stack node is marked
 * too. That node's caller is no lighter, so these edges lead up to an outermost frame. */
static bool *mark_connections(const GraphBuilder *builder, const AllEdges *all)
{
	const StackNode *nodes = builder->sides->nodes;
	g_autofree uint32_t *best_node = g_new0(uint32_t, builder->function_count);
	g_autofree uint32_t *best_edge = g_new0(uint32_t, builder->function_count);
	bool *marks = g_new0(bool, all->count);

	for (uint32_t at = 1; at < builder->sides->node_count; at++) {
		uint32_t *best = &best_node[nodes[at].frame.function];
		if (!*best || weigh_stack_node(builder, at) > weigh_stack_node(builder, *best))
			*best = at;
	}
	for (uint32_t key = 1; key < all->count; key++) {
		const GraphEdge *edge = &all->edges[key];
		uint32_t *best = &best_edge[edge->callee];
		if (edge->caller != edge->callee &&
		    graph_weight(edge->cost) > graph_weight(all->edges[*best].cost))
			*best = key;
	}
	for (uint32_t id = 0; id < builder->function_count; id++)
		marks[all->keys[best_node[id]]] = marks[best_edge[id]] = true;
	return marks;
}

static int weight_order(const Cost *left, const Cost *right)
{
	return (graph_weight(left) < graph_weight(right)) - (graph_weight(left) > graph_weight(right));
}

static int by_cost(const void *left, const void *right)
{
	return weight_order(((const GraphEdge *)left)->cost, ((const GraphEdge *)right)->cost);
}

static int by_total(const void *left, const void *right)
{
	return weight_order(((const GraphNode *)left)->total, ((const GraphNode *)right)->total);
}

static void add_edges(GraphBuilder *builder)
{
	GArray *edges = builder->graph->edges;
	g_auto(AllEdges) all = find_edges(builder);
	g_autofree bool *connects = mark_connections(builder, &all);
	g_autoptr(GArray) optional = g_array_new(FALSE, FALSE, sizeof(GraphEdge));
	uint32_t most = builder->limits->edges ? builder->limits->edges : UINT32_MAX;

	for (uint32_t key = 1; key < all.count; key++)
		if (connects[key] || !is_cheap(builder, all.edges[key].cost))
			g_array_append_val(connects[key] ? edges : optional, all.edges[key]);
	g_array_sort(optional, by_cost);
	if (edges->len < most)
		g_array_append_vals(edges, optional->data, MIN(optional->len, most - edges->len));
	g_array_sort(edges, by_cost);
	builder->graph->edges_cut = all.count - 1 - edges->len;
}

CallGraph *callgraph_new(const Selection *sides, uint32_t side_count, const bool *always_shown,
                         const GraphLimits *limits)
{
	uint32_t count = sides->profile->functions->len;
	g_autofree GraphNode *functions = g_new0(GraphNode, count);
	g_autofree bool *kept = g_new0(bool, count);
	CallGraph *graph = g_new0(CallGraph, 1);
	GraphBuilder builder = {
		sides, side_count, count, always_shown, limits, functions, kept, graph
	};

	graph->nodes = g_array_new(FALSE, FALSE, sizeof(GraphNode));
	graph->edges = g_array_new(FALSE, FALSE, sizeof(GraphEdge));
	tally_functions(&builder);
	prune_functions(&builder);
	for (uint32_t id = 0; id < count; id++) {
		if (!kept[id])
			continue;
		g_array_append_val(graph->nodes, functions[id]);
		for (uint32_t side = 0; side < side_count; side++)
			cost_add(&graph->shown[side], functions[id].self[side]);
	}
	g_array_sort(graph->nodes, by_total);
	add_edges(&builder);
	return graph;
}

void callgraph_free(CallGraph *graph)
{
	if (!graph)
		return;
	g_array_unref(graph->nodes);
	g_array_unref(graph->edges);
	g_free(graph);
}
