#include "analysis/calltree.h"

#include <stdlib.h>

#define NO_MEMBER UINT32_MAX

typedef struct {
	CallNode call;
	uint32_t members; /* the first of the selection's nodes that are merged into this one */
	uint32_t first_child, child_count;
} Entry;

struct CallTree {
	const Selection *selection;
	GArray *entries;
	uint32_t *next_member; /* by the selection's node */
	GArray *child_of;      /* by function: its entry, if that is among the children being made */
};

static Entry *entry_at(const CallTree *tree, uint32_t node)
{
	return &g_array_index(tree->entries, Entry, node);
}

CallTree *calltree_new(const Selection *selection)
{
	CallTree *tree = g_new0(CallTree, 1);
	Entry root = { .call = { .total = selection->total,
		                     .has_children = selection->node_count > 1 } };

	tree->selection = selection;
	tree->entries = g_array_new(FALSE, FALSE, sizeof(Entry));
	tree->child_of = g_array_new(FALSE, TRUE, sizeof(uint32_t));
	tree->next_member = g_new(uint32_t, selection->node_count);
	tree->next_member[0] = NO_MEMBER;
	g_array_append_val(tree->entries, root);
	return tree;
}

void calltree_free(CallTree *tree)
{
	if (!tree)
		return;
	g_array_unref(tree->entries);
	g_array_unref(tree->child_of);
	g_free(tree->next_member);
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

static void merge_child(CallTree *tree, uint32_t parent, uint32_t member)
{
	const StackNode *node = &tree->selection->nodes[member];
	uint32_t function = node->frame.function;

	if (function >= tree->child_of->len)
		g_array_set_size(tree->child_of, function + 1);
	uint32_t *child = &g_array_index(tree->child_of, uint32_t, function);
	if (*child < entry_at(tree, parent)->first_child) {
		const CallNode *caller = calltree_node(tree, parent);
		Entry entry = { .call = { .key = calltree_key(caller->key, function),
			                      .function = function,
			                      .depth = parent == CALLTREE_ROOT ? 0 : caller->depth + 1 },
			            .members = NO_MEMBER };
		*child = tree->entries->len;
		g_array_append_val(tree->entries, entry);
	}
	Entry *entry = entry_at(tree, *child);
	cost_add(&entry->call.self, node->self);
	cost_add(&entry->call.total, node->total);
	entry->call.has_children |= node->end > member + 1;
	tree->next_member[member] = entry->members;
	entry->members = member;
}

static int by_total(const void *left, const void *right)
{
	const CallNode *a = &((const Entry *)left)->call, *b = &((const Entry *)right)->call;
	int order = cost_order(a->total, b->total);

	return order ? order : (a->function > b->function) - (a->function < b->function);
}

uint32_t calltree_children(CallTree *tree, uint32_t node, uint32_t *first)
{
	const StackNode *nodes = tree->selection->nodes;

	if (entry_at(tree, node)->call.has_children && entry_at(tree, node)->child_count == 0) {
		uint32_t start = entry_at(tree, node)->first_child = tree->entries->len;
		for (uint32_t at = entry_at(tree, node)->members; at != NO_MEMBER;
		     at = tree->next_member[at])
			for (uint32_t child = at + 1; child < nodes[at].end; child = nodes[child].end)
				merge_child(tree, node, child);
		entry_at(tree, node)->child_count = tree->entries->len - start;
		qsort(entry_at(tree, start), tree->entries->len - start, sizeof(Entry), by_total);
	}
	*first = entry_at(tree, node)->first_child;
	return entry_at(tree, node)->child_count;
}
