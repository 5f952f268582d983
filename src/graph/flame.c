#include "graph/flame.h"

#include <math.h>

typedef struct {
	const Flame *flame;
	FlameLimits limits;
	const bool *widest; /* by node: whether it is within `limits.calls`; NULL passes all */
	FlameLayout *layout;
	GArray *callees; /* of the latest box */
	GArray *pending; /* boxes that have their place, the next one last. Stacks can be very deep. */
} Placer;

/* A sum nests as costs do, which the larger side would not, and leaves room for what vanished. */
static double box_cost(const FlameBox *box)
{
	return box->total[BEFORE].amount + box->total[AFTER].amount;
}

static FlameBox box_of_node(const Flame *flame, uint32_t node)
{
	FlameBox box = { .kind = node ? BOX_CALL : BOX_ROOT, .node = node };

	if (flame->tree) {
		const CallNode *call = calltree_node(flame->tree, node);
		box.function = call->function;
		box.self[0] = call->self;
		box.total[0] = call->total;
		return box;
	}
	box.function = flame->sides->nodes[node].frame.function;
	for (Side side = 0; side < SIDE_COUNT; side++) {
		box.self[side] = flame->sides[side].nodes[node].self;
		box.total[side] = flame->sides[side].nodes[node].total;
	}
	return box;
}

static bool admit(Placer *placer, const FlameBox *box)
{
	const Selection *sides = placer->flame->sides;
	bool shows = false;

	if (placer->limits.columns && box_cost(box) < placer->layout->whole / placer->limits.columns)
		return false;
	for (uint32_t side = 0; side < placer->flame->side_count; side++)
		shows |= filter_shows(&sides[side].filter, box->total[side], sides[side].total);
	placer->layout->filtered += !shows;
	placer->layout->too_deep |= shows && box->depth > placer->limits.depth;
	return shows && box->depth <= placer->limits.depth &&
	       (!placer->widest || placer->widest[box->node]);
}

/* Gives a callee a box of its own, or else adds it to `rest`. */
static void add_callee(Placer *placer, uint32_t node, FlameBox *rest)
{
	FlameBox box = box_of_node(placer->flame, node);

	box.depth = rest->depth;
	box.width = box_cost(&box) / placer->layout->whole;
	if (admit(placer, &box)) {
		g_array_append_val(placer->callees, box);
		return;
	}
	rest->width += box.width;
	for (Side side = 0; side < SIDE_COUNT; side++)
		cost_add(&rest->total[side], box.total[side]);
}

/* Ties keep their order, but go by node in a comparison. A caller thus stays before its callee. */
static int by_width(const void *left, const void *right, void *tree)
{
	const FlameBox *a = left, *b = right;

	if (box_cost(a) != box_cost(b))
		return box_cost(a) > box_cost(b) ? -1 : 1;
	return tree ? 0 : (a->node > b->node) - (a->node < b->node);
}

static void place_callees(Placer *placer, const FlameBox *caller)
{
	CallTree *tree = placer->flame->tree;
	const StackNode *nodes = placer->flame->sides->nodes;
	GArray *callees = g_array_set_size(placer->callees, 0);
	FlameBox rest = { .kind = BOX_REST, .depth = caller->depth + 1, .start = caller->start };
	uint32_t at = caller->node + 1;

	if (tree) {
		for (uint32_t left = calltree_children(tree, caller->node, &at); left > 0; left--)
			add_callee(placer, at++, &rest);
	} else {
		for (; at < nodes[caller->node].end; at = nodes[at].end)
			add_callee(placer, at, &rest);
	}
	g_array_sort_with_data(callees, by_width, tree);
	for (uint32_t i = 0; i < callees->len; i++) {
		g_array_index(callees, FlameBox, i).start = rest.start;
		rest.start += g_array_index(callees, FlameBox, i).width;
	}
	if (rest.width > 0)
		g_array_append_val(placer->pending, rest);
	for (uint32_t i = callees->len; i-- > 0;)
		g_array_append_val(placer->pending, g_array_index(callees, FlameBox, i));
}

static FlameLayout *place_boxes(const Flame *flame, FlameLimits limits, const bool *widest)
{
	g_autoptr(GArray) callees = g_array_new(FALSE, FALSE, sizeof(FlameBox));
	g_autoptr(GArray) pending = g_array_new(FALSE, FALSE, sizeof(FlameBox));
	FlameLayout *layout = g_new0(FlameLayout, 1);
	Placer placer = { flame, limits, widest, layout, callees, pending };
	FlameBox box = box_of_node(flame, flame->top);

	layout->boxes = g_array_new(FALSE, FALSE, sizeof(FlameBox));
	layout->whole = box_cost(&box);
	box.width = 1;
	if (layout->whole > 0 && (box.kind == BOX_ROOT || admit(&placer, &box)))
		g_array_append_val(pending, box);
	while (pending->len > 0) {
		box = g_array_index(pending, FlameBox, pending->len - 1);
		g_array_set_size(pending, pending->len - 1);
		g_array_append_val(layout->boxes, box);
		layout->depth = MAX(layout->depth, box.depth);
		layout->calls += box.kind == BOX_CALL;
		for (Side side = 0; side < SIDE_COUNT && box.kind == BOX_REST; side++)
			cost_add(&layout->rest[side], box.total[side]);
		if (box.kind != BOX_REST)
			place_callees(&placer, &box);
	}
	return layout;
}

FlameLayout *flame_lay_out(const Flame *flame, FlameLimits limits)
{
	g_autoptr(FlameLayout) all = place_boxes(flame, limits, NULL);
	if (all->calls <= limits.calls)
		return g_steal_pointer(&all);
	g_autofree bool *widest = g_new0(bool, 1 + flame_count_calls(flame));

	g_array_sort_with_data(all->boxes, by_width, flame->tree);
	for (uint32_t at = 0, marked = 0; marked < limits.calls; at++) {
		if (flame_box_at(all, at)->kind == BOX_CALL) {
			widest[flame_box_at(all, at)->node] = true;
			marked++;
		}
	}
	FlameLayout *layout = place_boxes(flame, limits, widest);
	layout->too_deep = all->too_deep;
	layout->too_many = true;
	return layout;
}

void flame_layout_free(FlameLayout *layout)
{
	if (!layout)
		return;
	g_array_unref(layout->boxes);
	g_free(layout);
}

/* Costs are whole numbers, so round() undoes the error of summing parts, and neighbours meet. */
int flame_column(const FlameLayout *layout, double edge, uint32_t columns)
{
	return (int)lround(round(edge * layout->whole) / (layout->whole / columns));
}

uint32_t flame_count_calls(const Flame *flame)
{
	uint32_t nodes = flame->tree ? 1 : flame->sides->node_count, first;

	for (uint32_t node = 0; flame->tree && node < nodes; node++)
		nodes += calltree_children(flame->tree, node, &first);
	return nodes - 1;
}
