#include "analysis/calltree.h"

#include <stdlib.h>

#include "analysis/recursion.h"

#define NO_MEMBER UINT32_MAX

/* The members of an entry are the stack nodes that are merged into it. Bottom-up, the members are
 * leaves, and each has a cursor that moves out to its callers as the tree is unfolded. */
typedef struct {
	CallNode call;
	uint32_t members; /* the head of a list, linked by `next_member` */
	uint32_t first_child, child_count;
} TreeEntry;

struct CallTree {
	const StackNode *nodes;
	StackNode *collapsed; /* owns `nodes` if recursion is collapsed, else NULL */
	uint32_t function_count;
	GArray *entries;
	uint32_t *next_member; /* by stack node */
	uint32_t *cursors;     /* by stack node; NULL unless bottom-up */
	uint32_t *child_of;    /* by function: its entry, if that is among the children being made */
};

static TreeEntry *entry_at(const CallTree *tree, uint32_t node)
{
	return &g_array_index(tree->entries, TreeEntry, node);
}

CallTree *calltree_new(const Selection *selection, TreeShape shape)
{
	CallTree *tree = g_new0(CallTree, 1);
	TreeEntry root = { .call = { .total = selection->total,
		                         .has_children = selection->node_count > 1 } };

	tree->collapsed = shape.no_recursion ? recursion_collapse(selection) : NULL;
	tree->nodes = tree->collapsed ? tree->collapsed : selection->nodes;
	tree->function_count = selection->profile->functions->len;
	tree->entries = g_array_new(FALSE, FALSE, sizeof(TreeEntry));
	tree->child_of = g_new0(uint32_t, tree->function_count);
	tree->next_member = g_new(uint32_t, selection->node_count);
	tree->next_member[0] = NO_MEMBER;
	tree->cursors = shape.bottom_up ? g_new(uint32_t, selection->node_count) : NULL;
	g_array_append_val(tree->entries, root);
	return tree;
}

void calltree_free(CallTree *tree)
{
	if (!tree)
		return;
	g_array_unref(tree->entries);
	g_free(tree->child_of);
	g_free(tree->next_member);
	g_free(tree->cursors);
	g_free(tree->collapsed);
	g_free(tree);
}

const CallNode *calltree_node(const CallTree *tree, uint32_t node)
{
	return &entry_at(tree, node)->call;
}

uint64_t calltree_key(uint64_t parent, uint32_t function)
{
	uint64_t key = (parent + function + 1) * UINT64_C(0x9e3779b97f4a7c15);

	key = (key ^ key >> 32) * UINT64_C(0xd6e8feb86659fd93);
	return key ^ key >> 32;
}

/* Adds a stack node to the members of the parent's child for `function`. Returns that child. */
static CallNode *join_child(CallTree *tree, uint32_t parent, uint32_t function, uint32_t member)
{
	uint32_t *child = &tree->child_of[function];

	if (*child < entry_at(tree, parent)->first_child) {
		const CallNode *above = calltree_node(tree, parent);
		TreeEntry entry = { .call = { .key = calltree_key(above->key, function),
			                          .function = function,
			                          .depth = parent == CALLTREE_ROOT ? 0 : above->depth + 1 },
			                .members = NO_MEMBER };
		*child = tree->entries->len;
		g_array_append_val(tree->entries, entry);
	}
	TreeEntry *entry = entry_at(tree, *child);
	tree->next_member[member] = entry->members;
	entry->members = member;
	return &entry->call;
}

static void add_callees(CallTree *tree, uint32_t parent)
{
	const StackNode *nodes = tree->nodes;

	for (uint32_t at = entry_at(tree, parent)->members; at != NO_MEMBER;
	     at = tree->next_member[at]) {
		for (uint32_t callee = at + 1; callee < nodes[at].end; callee = nodes[callee].end) {
			CallNode *call = join_child(tree, parent, nodes[callee].frame.function, callee);
			cost_add(&call->self, nodes[callee].self);
			cost_add(&call->total, nodes[callee].total);
			call->has_children |= nodes[callee].end > callee + 1;
		}
	}
}

static void move_cursor(CallTree *tree, uint32_t parent, uint32_t leaf, uint32_t to)
{
	CallNode *call = join_child(tree, parent, tree->nodes[to].frame.function, leaf);

	tree->cursors[leaf] = to;
	cost_add(&call->total, tree->nodes[leaf].self);
	if (to == leaf)
		call->self = call->total;
	call->has_children |= tree->nodes[to].parent != 0;
}

static void add_callers(CallTree *tree, uint32_t parent)
{
	const StackNode *nodes = tree->nodes;

	if (parent == CALLTREE_ROOT) {
		for (uint32_t at = 1; at < nodes[0].end; at++)
			if (!cost_is_zero(nodes[at].self))
				move_cursor(tree, parent, at, at);
		return;
	}
	for (uint32_t leaf = entry_at(tree, parent)->members, next; leaf != NO_MEMBER; leaf = next) {
		next = tree->next_member[leaf];
		if (nodes[tree->cursors[leaf]].parent)
			move_cursor(tree, parent, leaf, nodes[tree->cursors[leaf]].parent);
	}
}

static int by_total(const void *left, const void *right)
{
	const CallNode *a = &((const TreeEntry *)left)->call, *b = &((const TreeEntry *)right)->call;
	int order = cost_order(a->total, b->total);

	return order ? order : (a->function > b->function) - (a->function < b->function);
}

uint32_t calltree_children(CallTree *tree, uint32_t node, uint32_t *first)
{
	if (entry_at(tree, node)->call.has_children && entry_at(tree, node)->child_count == 0) {
		uint32_t start = entry_at(tree, node)->first_child = tree->entries->len;
		(tree->cursors ? add_callers : add_callees)(tree, node);
		entry_at(tree, node)->child_count = tree->entries->len - start;
		qsort(entry_at(tree, start), tree->entries->len - start, sizeof(TreeEntry), by_total);
	}
	*first = entry_at(tree, node)->first_child;
	return entry_at(tree, node)->child_count;
}

uint32_t calltree_descend(CallTree *tree, const GArray *path)
{
	uint32_t node = CALLTREE_ROOT;

	for (uint32_t i = 0; i < path->len; i++) {
		uint32_t count = calltree_children(tree, node, &node), end = node + count;
		while (node < end &&
		       calltree_node(tree, node)->function != g_array_index(path, uint32_t, i))
			node++;
		if (node == end)
			return CALLTREE_ROOT;
	}
	return node;
}

static void add_path_down(const StackNode *nodes, uint32_t call, GHashTable *keys)
{
	g_autoptr(GArray) callers = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	uint64_t key = 0;

	while ((call = nodes[call].parent) != 0)
		g_array_append_vals(callers, &nodes[call].frame.function, 1);
	for (uint32_t i = callers->len; i-- > 0;) {
		key = calltree_key(key, g_array_index(callers, uint32_t, i));
		g_hash_table_add(keys, (void *)(uintptr_t)key);
	}
}

/* The path starts at the most expensive leaf under `call`. */
static void add_path_up(const StackNode *nodes, uint32_t call, GHashTable *keys)
{
	uint32_t leaf = call;
	uint64_t key = 0;

	for (uint32_t at = call; cost_is_zero(nodes[call].self) && at < nodes[call].end; at++)
		if (cost_order(nodes[at].self, nodes[leaf].self) < 0)
			leaf = at;
	for (; leaf != call; leaf = nodes[leaf].parent) {
		key = calltree_key(key, nodes[leaf].frame.function);
		g_hash_table_add(keys, (void *)(uintptr_t)key);
	}
}

void calltree_find_paths(const CallTree *tree, const bool *wanted, GHashTable *keys)
{
	const StackNode *nodes = tree->nodes;
	g_autofree uint32_t *costliest = g_new0(uint32_t, tree->function_count);

	for (uint32_t at = 1; at < nodes[0].end; at++) {
		uint32_t *best = &costliest[nodes[at].frame.function];
		if (!*best || cost_order(nodes[at].total, nodes[*best].total) < 0)
			*best = at;
	}
	for (uint32_t function = 0; function < tree->function_count; function++)
		if (wanted[function] && costliest[function])
			(tree->cursors ? add_path_up : add_path_down)(nodes, costliest[function], keys);
}
