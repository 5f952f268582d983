/* Checks pruned call graphs and flame graphs against naive counts over random profiles. */
#include "graph/callgraph.h"
#include "graph/flame.h"
#include "tests/helpers/random_profile.h"

enum { SEEDS = 400, FUNCTIONS_MAX = 16 };

/* What the stacks give, one at a time, once the functions that are not shown are struck out. */
typedef struct {
	bool shown[FUNCTIONS_MAX], starts[FUNCTIONS_MAX];
	Cost self[FUNCTIONS_MAX], total[FUNCTIONS_MAX];
	Cost edges[FUNCTIONS_MAX][FUNCTIONS_MAX][2]; /* by caller, callee and whether indirect */
} Truth;

static void assert_cost(Cost found, Cost wanted)
{
	g_assert_cmpfloat(found.amount, ==, wanted.amount);
	g_assert_cmpint(found.samples, ==, wanted.samples);
}

static void count_stack(Truth *truth, const StackNode *nodes, uint32_t leaf)
{
	g_autoptr(GHashTable) sums = g_hash_table_new(NULL, NULL);
	uint32_t callee = 0;
	GHashTableIter iterator;
	void *sum;

	g_hash_table_add(sums, &truth->self[nodes[leaf].frame.function]);
	for (uint32_t at = leaf; at; at = nodes[at].parent) {
		uint32_t function = nodes[at].frame.function;

		g_hash_table_add(sums, &truth->total[function]);
		if (!truth->shown[function])
			continue;
		if (callee)
			g_hash_table_add(
			    sums,
			    &truth->edges[function][nodes[callee].frame.function][nodes[callee].parent != at]);
		callee = at;
	}
	truth->starts[nodes[callee].frame.function] |= callee != 0;
	g_hash_table_iter_init(&iterator, sums);
	while (g_hash_table_iter_next(&iterator, &sum, NULL))
		cost_add(sum, nodes[leaf].self);
}

static void check_nodes(const CallGraph *graph, const Truth *truth, const Selection *selection,
                        const bool *always_shown, const GraphLimits *limits)
{
	uint32_t cheap = 0, expensive = 0, eligible = 0, chosen = 0;

	for (uint32_t i = 0; i < graph->nodes->len; i++) {
		const GraphNode *node = &g_array_index(graph->nodes, GraphNode, i);
		assert_cost(node->self[0], truth->self[node->function]);
		assert_cost(node->total[0], truth->total[node->function]);
	}
	for (uint32_t id = 0; id < FUNCTIONS_MAX; id++) {
		double percent = cost_percent(truth->total[id], selection->total);
		bool is_cheap =
		    percent < limits->min_percent || truth->total[id].samples < selection->filter.min_count;
		bool is_expensive = !is_cheap && limits->max_percent > 0 && percent > limits->max_percent;

		if (cost_is_zero(truth->total[id]) || always_shown[id]) {
			g_assert_cmpint(truth->shown[id], ==, !cost_is_zero(truth->total[id]));
			continue;
		}
		g_assert_false(truth->shown[id] && (is_cheap || is_expensive));
		cheap += is_cheap;
		expensive += is_expensive;
		eligible += !is_cheap && !is_expensive;
		chosen += truth->shown[id];
	}
	g_assert_cmpuint(chosen, ==, limits->nodes ? MIN(limits->nodes, eligible) : eligible);
	g_assert_cmpuint(graph->cheap, ==, cheap);
	g_assert_cmpuint(graph->expensive, ==, expensive);
	g_assert_cmpuint(graph->surplus, ==, eligible - chosen);
}

/* Uses up the truth's edges. */
static void check_edges(const CallGraph *graph, Truth *truth, const Selection *selection,
                        const GraphLimits *limits)
{
	uint32_t cut = 0;

	for (uint32_t i = 0; i < graph->edges->len; i++) {
		const GraphEdge *edge = &g_array_index(graph->edges, GraphEdge, i);
		Cost *wanted = &truth->edges[edge->caller][edge->callee][edge->indirect];

		g_assert_false(cost_is_zero(*wanted));
		assert_cost(edge->cost[0], *wanted);
		*wanted = (Cost){ 0 };
	}
	for (uint32_t i = 0; i < FUNCTIONS_MAX * FUNCTIONS_MAX * 2; i++) {
		Cost cost = truth->edges[i / 2 / FUNCTIONS_MAX][i / 2 % FUNCTIONS_MAX][i % 2];
		if (cost_is_zero(cost))
			continue;
		cut++;
		g_assert_true(cost_percent(cost, selection->total) < limits->min_percent ||
		              cost.samples < selection->filter.min_count ||
		              (limits->edges && graph->edges->len >= limits->edges));
	}
	g_assert_cmpuint(graph->edges_cut, ==, cut);
	if (limits->edges)
		g_assert_cmpuint(graph->edges->len, <=, MAX(limits->edges, 2 * graph->nodes->len));
}

static void check_connected(const CallGraph *graph, Truth *truth)
{
	for (uint32_t round = 0; round < graph->nodes->len; round++) {
		for (uint32_t i = 0; i < graph->edges->len; i++) {
			const GraphEdge *edge = &g_array_index(graph->edges, GraphEdge, i);
			truth->starts[edge->callee] |= truth->starts[edge->caller];
		}
	}
	for (uint32_t id = 0; id < FUNCTIONS_MAX; id++)
		g_assert_cmpint(truth->starts[id], ==, truth->shown[id]);
}

static Selection *select_at_random(const Profile *profile, GRand *rand)
{
	Filter filter = { .metric = (Metric)pick(rand, (METRIC_WALL + 1)) };

	filter.no_inline = pick(rand, 2);
	filter.min_count = pick(rand, 3) ? 0 : pick(rand, 20);
	return selection_new(profile, &filter);
}

static void test_pruning(void)
{
	for (uint32_t seed = 0; seed < SEEDS; seed++) {
		g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
		g_autoptr(Profile) profile = random_profile_new(rand);
		g_autoptr(Selection) selection = select_at_random(profile, rand);
		GraphLimits limits = { .min_percent = seed & 1 ? pick(rand, 40) : 0 };
		bool always_shown[FUNCTIONS_MAX] = { 0 };
		Truth truth = { 0 };

		g_assert_cmpuint(profile->functions->len, <=, FUNCTIONS_MAX);
		limits.max_percent = seed & 2 ? 40 + pick(rand, 60) : 0;
		limits.nodes = seed & 4 ? pick(rand, 8) : 0;
		limits.edges = seed & 8 ? pick(rand, 20) : 0;
		always_shown[pick(rand, FUNCTIONS_MAX)] = true;
		g_autoptr(CallGraph) graph = callgraph_new(selection, 1, always_shown, &limits);
		for (uint32_t i = 0; i < graph->nodes->len; i++)
			truth.shown[g_array_index(graph->nodes, GraphNode, i).function] = true;
		for (uint32_t at = 1; at < selection->node_count; at++)
			count_stack(&truth, selection->nodes, at);
		check_nodes(graph, &truth, selection, always_shown, &limits);
		check_edges(graph, &truth, selection, &limits);
		check_connected(graph, &truth);
	}
}

/* Returns the box after the callees of box `at`, which with its self cost must fill it exactly. */
static uint32_t check_box(const FlameLayout *layout, uint32_t at, Cost whole)
{
	const FlameBox *boxes = &g_array_index(layout->boxes, FlameBox, 0), *box = &boxes[at];
	Cost sum = box->kind == BOX_REST ? box->total[0] : box->self[0];
	double edge = box->start;

	g_assert_cmpfloat_with_epsilon(100 * box->width, cost_percent(box->total[0], whole), 1e-9);
	for (at++; at < layout->boxes->len && boxes[at].depth > box->depth;
	     at = check_box(layout, at, whole)) {
		g_assert_cmpuint(boxes[at].depth, ==, box->depth + 1);
		g_assert_cmpfloat_with_epsilon(boxes[at].start, edge, 1e-9);
		edge += boxes[at].width;
		cost_add(&sum, boxes[at].total[0]);
	}
	assert_cost(sum, box->total[0]);
	return at;
}

static void test_flame_limits(void)
{
	for (uint32_t seed = 0; seed < SEEDS; seed++) {
		g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
		g_autoptr(Profile) profile = random_profile_new(rand);
		g_autoptr(Selection) selection = select_at_random(profile, rand);
		g_autoptr(CallTree) tree = calltree_new(selection, (TreeShape){ .bottom_up = false });
		FlameLimits limits = { seed % 50, seed % 13, seed % 3 * 25 };
		g_autoptr(FlameLayout) layout =
		    flame_lay_out(&(Flame){ selection, 1, tree, CALLTREE_ROOT }, limits);
		Cost accounted = layout->rest[0];
		uint32_t calls = 0;

		g_assert_cmpuint(check_box(layout, 0, selection->total), ==, layout->boxes->len);
		for (uint32_t i = 0; i < layout->boxes->len; i++) {
			const FlameBox *box = &g_array_index(layout->boxes, FlameBox, i);
			if (box->kind != BOX_CALL)
				continue;
			calls++;
			cost_add(&accounted, box->self[0]);
			g_assert_cmpuint(box->depth, <=, limits.depth);
			if (limits.columns)
				g_assert_cmpfloat(box->width, >=, 1.0 / limits.columns);
			g_assert_cmpint(box->total[0].samples, >=, selection->filter.min_count);
		}
		assert_cost(accounted, selection->total);
		g_assert_cmpuint(layout->calls, ==, calls);
		g_assert_true(layout->too_many ? calls == limits.calls : calls <= limits.calls);
	}
}

/* As the browser draws them: from any call, in columns, and never overlapping or overhanging. */
static void test_flame_columns(void)
{
	for (uint32_t seed = 0; seed < SEEDS; seed++) {
		g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
		g_autoptr(Profile) profile = random_profile_new(rand);
		g_autoptr(Selection) selection = select_at_random(profile, rand);
		g_autoptr(CallTree) tree =
		    calltree_new(selection, (TreeShape){ seed & 1, .no_recursion = seed & 2 });
		Flame flame = { selection, 1, tree, CALLTREE_ROOT };
		uint32_t width = 1 + seed % 200;

		flame.top = seed & 4 ? pick(rand, 1 + flame_count_calls(&flame)) : CALLTREE_ROOT;
		g_autoptr(FlameLayout) layout =
		    flame_lay_out(&flame, (FlameLimits){ UINT32_MAX, UINT32_MAX, width });
		/* By depth: where the next box must start, and where its caller ends. */
		g_autofree int *starts = g_new0(int, layout->depth + 2);
		g_autofree int *ends = g_new0(int, layout->depth + 2);

		ends[0] = (int)width;
		for (uint32_t i = 0; i < layout->boxes->len; i++) {
			const FlameBox *box = flame_box_at(layout, i);
			int start = flame_column(layout, box->start, width);
			int end = flame_column(layout, box->start + box->width, width);

			g_assert_cmpint(start, ==, starts[box->depth]);
			g_assert_cmpint(end, >=, start + (box->kind != BOX_REST));
			g_assert_cmpint(end, <=, ends[box->depth]);
			starts[box->depth + 1] = start;
			starts[box->depth] = ends[box->depth + 1] = end;
		}
	}
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/graphs/pruning", test_pruning);
	g_test_add_func("/graphs/flame-limits", test_flame_limits);
	g_test_add_func("/graphs/flame-columns", test_flame_columns);
	return g_test_run();
}
