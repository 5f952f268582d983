#include "analysis/recursion.h"

/* For each node, itself or the caller that it goes back to. Rewrites the parents to match. */
static uint32_t *find_targets(const Selection *selection, StackNode *nodes)
{
	uint32_t *targets = g_new0(uint32_t, selection->node_count);
	g_autofree uint32_t *open_until = g_new0(uint32_t, selection->profile->functions->len);

	for (uint32_t at = 1; at < selection->node_count; at++) {
		StackNode *node = &nodes[at];
		uint32_t function = node->frame.function;

		node->parent = targets[node->parent];
		uint32_t earlier = at < open_until[function] ? node->parent : 0;
		while (earlier && nodes[earlier].frame.function != function)
			earlier = nodes[earlier].parent;
		targets[at] = earlier ? earlier : at;
		open_until[function] = MAX(open_until[function], node->end);
	}
	return targets;
}

/* Moves each node's own cost to its target. Returns the size of each subtree that has cost. */
static uint32_t *sum_up(StackNode *nodes, uint32_t count, const uint32_t *targets)
{
	uint32_t *sizes = g_new0(uint32_t, count);

	for (uint32_t at = 0; at < count; at++)
		nodes[at].total = (Cost){ 0 };
	for (uint32_t at = count - 1; at > 0; at--) {
		StackNode *node = &nodes[at];

		if (targets[at] != at) {
			cost_add(&nodes[targets[at]].self, node->self);
			continue;
		}
		cost_add(&node->total, node->self);
		cost_add(&nodes[node->parent].total, node->total);
		sizes[at] += !cost_is_zero(node->total);
		sizes[node->parent] += sizes[at];
	}
	sizes[0]++;
	return sizes;
}

StackNode *recursion_collapse(const Selection *selection)
{
	uint32_t count = selection->node_count;
	g_autofree StackNode *nodes = g_memdup2(selection->nodes, count * sizeof *nodes);
	g_autofree uint32_t *targets = find_targets(selection, nodes);
	g_autofree uint32_t *sizes = sum_up(nodes, count, targets);
	g_autofree uint32_t *new_index = g_new0(uint32_t, count);
	StackNode *placed = g_new(StackNode, sizes[0]);

	/* Until a node has all its children, its `end` is where the next child goes. */
	placed[0] = (StackNode){ .end = 1, .total = nodes[0].total };
	for (uint32_t at = 1; at < count; at++) {
		if (sizes[at] == 0)
			continue;
		uint32_t parent = new_index[nodes[at].parent], index = new_index[at] = placed[parent].end;

		placed[parent].end += sizes[at];
		placed[index] = nodes[at];
		placed[index].parent = parent;
		placed[index].end = index + 1;
	}
	return placed;
}
