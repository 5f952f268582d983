#include "analysis/mine.h"

#include "analysis/ownership.h"

typedef struct {
	bool own;
	uint32_t owner; /* the nearest own node, from this one outwards; 0 if there is none */
} Standing;

static Standing *find_owners(const Selection *selection)
{
	g_autofree bool *own = ownership_mark_functions(selection->profile);
	Standing *standings = g_new0(Standing, selection->node_count);

	for (uint32_t at = 1; at < selection->node_count; at++) {
		const StackNode *node = &selection->nodes[at];
		standings[at].own = own[node->frame.function];
		standings[at].owner = standings[at].own ? at : standings[node->parent].owner;
	}
	return standings;
}

/* Appends the stacks that have an owner, or else those that have none. Leaves totals at zero. */
static void copy_stacks(GArray *copies, const Selection *selection, const Standing *standings,
                        bool owned)
{
	const StackNode *nodes = selection->nodes;
	g_autofree bool *needed = g_new0(bool, selection->node_count);
	/* For each node, the copy of it or of its nearest caller that has one. */
	g_autofree uint32_t *places = g_new0(uint32_t, selection->node_count);

	for (uint32_t at = selection->node_count - 1; at > 0; at--) {
		needed[at] |= (standings[at].owner != 0) == owned && !cost_is_zero(nodes[at].self);
		needed[nodes[at].parent] |= needed[at];
	}
	for (uint32_t at = 1; at < selection->node_count; at++) {
		const StackNode *node = &nodes[at];

		places[at] = places[node->parent];
		if (needed[at] && (!owned || standings[at].own || node->location == LOCATION_INCOMPLETE)) {
			StackNode copy = { .parent = places[at],
				               .end = copies->len + 1,
				               .location = node->location,
				               .frame = node->frame };
			places[at] = copies->len;
			g_array_append_val(copies, copy);
		}
		if ((standings[at].owner != 0) == owned)
			cost_add(&g_array_index(copies, StackNode, places[at]).self, node->self);
	}
}

/* A compiler can give an instruction a header's line, yet not say where that was inlined. */
static void forget_system_lines(const Profile *profile, GArray *copies)
{
	g_autofree bool *system_files = ownership_mark_system_files(profile);

	for (uint32_t at = 1; at < copies->len; at++) {
		ProfileFrame *frame = &g_array_index(copies, StackNode, at).frame;
		if (system_files[frame->file]) {
			frame->file = profile_function(profile, frame->function)->file;
			frame->line = 0;
		}
	}
}

void mine_reduce(Selection *selection)
{
	g_autofree Standing *standings = find_owners(selection);
	GArray *copies = g_array_new(FALSE, FALSE, sizeof(StackNode));

	g_array_append_vals(copies, &(StackNode){ .end = 1 }, 1);
	copy_stacks(copies, selection, standings, true);
	forget_system_lines(selection->profile, copies);
	uint32_t first_unowned = copies->len;
	copy_stacks(copies, selection, standings, false);

	g_free(selection->nodes);
	selection->node_count = copies->len;
	StackNode *nodes = selection->nodes = (void *)g_array_free(copies, FALSE);
	for (uint32_t at = selection->node_count - 1; at > 0; at--) {
		StackNode *parent = &nodes[nodes[at].parent];

		cost_add(&nodes[at].total, nodes[at].self);
		cost_add(&parent->total, nodes[at].total);
		parent->end = MAX(parent->end, nodes[at].end);
		if (at >= first_unowned)
			cost_add(&selection->unowned, nodes[at].self);
	}
}

Rows *rows_own_lines(const Selection *selection, uint32_t most)
{
	const StackNode *nodes = selection->nodes;
	g_autofree Standing *standings = find_owners(selection);
	g_autofree bool *system_files = ownership_mark_system_files(selection->profile);
	g_autofree Cost *costs = g_new0(Cost, selection->node_count);

	for (uint32_t at = 1; at < selection->node_count; at++)
		cost_add(&costs[standings[at].owner], nodes[at].self);
	for (uint32_t at = 1; at < selection->node_count; at++)
		if (!nodes[at].frame.line || system_files[nodes[at].frame.file])
			costs[at] = (Cost){ 0 };
	return rows_sum_lines(selection, costs, most);
}
