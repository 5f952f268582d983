#include "analysis/mine.h"

enum { OWNED = 1, UNOWNED = 2 }; /* stacks with and without own code */

typedef struct {
	bool own;
	uint8_t needed_by; /* OWNED and UNOWNED: which stacks with cost pass through the node */
	uint32_t owner;    /* the nearest own node, from this one outwards; 0 if there is none */
} NodeOwner;

static NodeOwner *find_owners(const bool *own, const StackNode *nodes)
{
	NodeOwner *owners = g_new0(NodeOwner, nodes[0].end);

	for (uint32_t at = 1; at < nodes[0].end; at++) {
		const StackNode *node = &nodes[at];
		owners[at].own = own[node->frame.function];
		owners[at].owner = owners[at].own ? at : owners[node->parent].owner;
	}
	return owners;
}

/* Returns how many nodes the stacks without an owner need. */
static uint32_t mark_needed(const StackNode *nodes, NodeOwner *owners)
{
	uint32_t unowned_count = 0;

	for (uint32_t at = nodes[0].end - 1; at > 0; at--) {
		const StackNode *node = &nodes[at];
		NodeOwner *node_owner = &owners[at];

		if (!cost_is_zero(node->self))
			node_owner->needed_by |= node_owner->owner ? OWNED : UNOWNED;
		owners[node->parent].needed_by |= node_owner->needed_by;
		unowned_count += (node_owner->needed_by & UNOWNED) != 0;
	}
	return unowned_count;
}

void mine_leave_header(const Profile *profile, const bool *system_files, ProfileFrame *frame)
{
	if (system_files[frame->file]) {
		frame->file = profile_function(profile, frame->function)->file;
		frame->line = 0;
	}
}

/* Copies one kind of stacks, with totals at zero, and returns the number of nodes. `copies` may be
 * `nodes` itself. */
static uint32_t copy_stacks(StackNode *copies, const Profile *profile, const StackNode *nodes,
                            const NodeOwner *owners, const bool *system_files, uint8_t kind)
{
	/* By node, the index of its copy, or of that of its nearest caller that is copied. */
	g_autofree uint32_t *copy_of = g_new0(uint32_t, nodes[0].end);
	uint32_t count = 1, end = nodes[0].end;

	copies[0] = (StackNode){ .end = 1 };
	for (uint32_t at = 1; at < end; at++) {
		if (!(owners[at].needed_by & kind))
			continue;
		StackNode node = nodes[at];

		if (kind == OWNED)
			mine_leave_header(profile, system_files, &node.frame);
		copy_of[at] = copy_of[node.parent];
		if (kind == UNOWNED || owners[at].own || node.location == LOCATION_INCOMPLETE) {
			copies[count] = (StackNode){ .parent = copy_of[at],
				                         .end = count + 1,
				                         .location = node.location,
				                         .frame = node.frame };
			copy_of[at] = count++;
		}
		if ((owners[at].owner ? OWNED : UNOWNED) == kind)
			cost_add(&copies[copy_of[at]].self, node.self);
	}
	return count;
}

Cost mine_reduce(const Profile *profile, const Ownership *ownership, StackNode **tree,
                 uint32_t *count)
{
	const bool *system_files = ownership->system_files;
	g_autofree NodeOwner *owners = find_owners(ownership->own, *tree);
	uint32_t unowned_count = mark_needed(*tree, owners);
	g_autofree StackNode *unowned = g_new(StackNode, 1 + unowned_count);
	Cost unowned_cost = { 0 };

	copy_stacks(unowned, profile, *tree, owners, system_files, UNOWNED);
	uint32_t last_owned = copy_stacks(*tree, profile, *tree, owners, system_files, OWNED) - 1;
	*count = 1 + last_owned + unowned_count;
	StackNode *nodes = *tree = g_renew(StackNode, *tree, *count);

	for (uint32_t at = 1; at <= unowned_count; at++) {
		unowned[at].parent += unowned[at].parent ? last_owned : 0;
		unowned[at].end += last_owned;
		nodes[last_owned + at] = unowned[at];
		cost_add(&unowned_cost, unowned[at].self);
	}
	for (uint32_t at = *count - 1; at > 0; at--) {
		StackNode *parent = &nodes[nodes[at].parent];

		cost_add(&nodes[at].total, nodes[at].self);
		cost_add(&parent->total, nodes[at].total);
		parent->end = MAX(parent->end, nodes[at].end);
	}
	return unowned_cost;
}

Cost *mine_line_costs(const Ownership *ownership, const StackNode *nodes)
{
	const bool *system_files = ownership->system_files;
	g_autofree NodeOwner *owners = find_owners(ownership->own, nodes);
	Cost *costs = g_new0(Cost, nodes[0].end);

	for (uint32_t at = 1; at < nodes[0].end; at++)
		cost_add(&costs[owners[at].owner], nodes[at].self);
	for (uint32_t at = 1; at < nodes[0].end; at++)
		if (!nodes[at].frame.line || system_files[nodes[at].frame.file])
			costs[at] = (Cost){ 0 };
	return costs;
}
