#include "graph/flame.h"

#include "table/calls.h"

struct Flame {
	const Selection *sides;
	uint32_t side_count, node_count;
	const StackNode *nodes[SIDE_COUNT];
	StackNode *merged; /* the nodes of a lone selection */
};

typedef struct {
	const Flame *flame;
	const bool *kept; /* by node */
	FlameLayout *layout;
} Placer;

static StackNode *merge_by_function(const Selection *selection, uint32_t *count)
{
	Selection whole = *selection;

	whole.filter = filter_default;
	g_autoptr(Rows) rows = rows_top_down(&whole);
	*count = rows->array->len + 1;
	StackNode *nodes = g_new(StackNode, *count);
	g_autofree uint32_t *latest = g_new0(uint32_t, *count); /* by depth */

	nodes[0] = (StackNode){ .end = 1, .total = selection->total };
	for (uint32_t at = 1; at < *count; at++) {
		const Row *row = rows_at(rows, at - 1);
		nodes[at] = (StackNode){ .parent = latest[row->depth],
			                     .end = at + 1,
			                     .frame.function = row->function,
			                     .self = row->self,
			                     .total = row->total };
		latest[row->depth + 1] = at;
	}
	for (uint32_t at = *count - 1; at > 0; at--)
		nodes[nodes[at].parent].end = MAX(nodes[nodes[at].parent].end, nodes[at].end);
	return nodes;
}

Flame *flame_new(const Selection *sides, uint32_t side_count)
{
	Flame *flame = g_new(Flame, 1);

	*flame = (Flame){ .sides = sides, .side_count = side_count, .node_count = sides->node_count };
	if (side_count == 1)
		flame->merged = merge_by_function(sides, &flame->node_count);
	for (uint32_t side = 0; side < side_count; side++)
		flame->nodes[side] = flame->merged ? flame->merged : sides[side].nodes;
	return flame;
}

void flame_free(Flame *flame)
{
	if (!flame)
		return;
	g_free(flame->merged);
	g_free(flame);
}

/* A sum nests as costs do, which the larger side would not, and leaves room for what vanished. */
static double weigh(const Flame *flame, uint32_t node)
{
	double sum = 0;

	for (uint32_t side = 0; side < flame->side_count; side++)
		sum += flame->nodes[side][node].total.amount;
	return sum;
}

static bool passes_thresholds(const Flame *flame, uint32_t node)
{
	for (uint32_t side = 0; side < flame->side_count; side++)
		if (filter_shows(&flame->sides[side].filter, flame->nodes[side][node].total,
		                 flame->sides[side].total))
			return true;
	return false;
}

/* The sort is stable, so a caller stays before a callee of the same width. */
static int by_width(const void *left, const void *right, void *data)
{
	const Placer *placer = data;
	double a = weigh(placer->flame, *(const uint32_t *)left);
	double b = weigh(placer->flame, *(const uint32_t *)right);

	return (a < b) - (a > b);
}

static bool *choose_nodes(Placer *placer, FlameLimits limits)
{
	const Flame *flame = placer->flame;
	g_autoptr(GArray) chosen = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	g_autofree uint32_t *depths = g_new0(uint32_t, flame->node_count);
	bool *kept = g_new0(bool, flame->node_count);

	for (uint32_t at = 1; at < flame->node_count; at++) {
		depths[at] = depths[flame->nodes[0][at].parent] + 1;
		if (!passes_thresholds(flame, at) ||
		    weigh(flame, at) < limits.least_width * weigh(flame, 0))
			continue;
		if (depths[at] <= limits.depth)
			g_array_append_val(chosen, at);
		else
			placer->layout->too_deep = true;
	}
	placer->layout->too_many = chosen->len > limits.calls;
	g_array_sort_with_data(chosen, by_width, placer);
	for (uint32_t i = 0; i < MIN(chosen->len, limits.calls); i++)
		kept[g_array_index(chosen, uint32_t, i)] = true;
	return kept;
}

static void add_node(FlameBox *box, const Flame *flame, uint32_t node)
{
	box->width += weigh(flame, node) / weigh(flame, 0);
	for (uint32_t side = 0; side < flame->side_count; side++)
		cost_add(&box->total[side], flame->nodes[side][node].total);
}

static void add_box(FlameLayout *layout, const FlameBox *box)
{
	g_array_append_vals(layout->boxes, box, 1);
	layout->depth = MAX(layout->depth, box->depth);
	for (Side side = 0; side < SIDE_COUNT && box->kind == BOX_REST; side++)
		cost_add(&layout->rest[side], box->total[side]);
}

/* Adds a node and its callees, and returns its width. The limit on depth bounds the recursion. */
static double place(Placer *placer, uint32_t node, uint32_t depth, double start)
{
	const Flame *flame = placer->flame;
	const StackNode *nodes = flame->nodes[0];
	g_autoptr(GArray) callees = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	FlameBox box = { .kind = node ? BOX_CALL : BOX_ROOT,
		             .function = nodes[node].frame.function,
		             .node = node,
		             .depth = depth,
		             .start = start };
	FlameBox rest = { .kind = BOX_REST, .depth = depth + 1, .start = start };

	add_node(&box, flame, node);
	for (uint32_t side = 0; side < flame->side_count; side++)
		box.self[side] = flame->nodes[side][node].self;
	add_box(placer->layout, &box);
	for (uint32_t at = node + 1; at < nodes[node].end; at = nodes[at].end) {
		if (placer->kept[at]) {
			g_array_append_val(callees, at);
		} else {
			add_node(&rest, flame, at);
			placer->layout->paths_cut += nodes[at].end - at;
		}
	}
	g_array_sort_with_data(callees, by_width, placer);
	for (uint32_t i = 0; i < callees->len; i++)
		rest.start += place(placer, g_array_index(callees, uint32_t, i), depth + 1, rest.start);
	if (rest.width > 0)
		add_box(placer->layout, &rest);
	return box.width;
}

FlameLayout *flame_lay_out(const Flame *flame, FlameLimits limits)
{
	Placer placer = { .flame = flame, .layout = g_new0(FlameLayout, 1) };
	g_autofree bool *kept = choose_nodes(&placer, limits);

	placer.kept = kept;
	placer.layout->boxes = g_array_new(FALSE, FALSE, sizeof(FlameBox));
	if (weigh(flame, 0) > 0)
		place(&placer, 0, 0, 0);
	return placer.layout;
}

void flame_layout_free(FlameLayout *layout)
{
	if (!layout)
		return;
	g_array_unref(layout->boxes);
	g_free(layout);
}
