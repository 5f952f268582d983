/* The tree of calls: a selection's stacks, merged by function. A node's children are worked out
 * when they are first asked for, so a folded tree costs little however large it is. */
#pragma once

#include "analysis/selection.h"

enum { CALLTREE_ROOT = 0 };

typedef struct {
	/* Functions with self cost are at depth 0, and a node's children are its callers. A node's
	 * total is the self cost of that first function, when called along the node's path. */
	bool bottom_up;
	bool no_recursion;
} TreeShape;

typedef struct {
	uint64_t key; /* a hash of the path, so the same in a later tree */
	uint32_t function;
	uint32_t depth; /* 0 for a child of the root */
	Cost self, total;
	bool has_children;
} CallNode;

/* The key of a node, from its parent's. The root's is 0. */
uint64_t calltree_key(uint64_t parent, uint32_t function);

typedef struct CallTree CallTree;

/* The selection must outlive the tree. */
CallTree *calltree_new(const Selection *selection, TreeShape shape);
void calltree_free(CallTree *tree);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CallTree, calltree_free)

/* Valid until the next call of calltree_children(). */
const CallNode *calltree_node(const CallTree *tree, uint32_t node);

/* Returns the number of children. Their ids run from `first`, the most expensive first. */
uint32_t calltree_children(CallTree *tree, uint32_t node, uint32_t *first);

/* The node at the end of a path of functions; the root if there is none. */
uint32_t calltree_descend(CallTree *tree, const GArray *path);

/* For each function that `wanted` marks, adds to `keys` the keys of the nodes that must be unfolded
 * to show its most expensive call. Bottom-up, a function with self cost needs none. */
void calltree_find_paths(const CallTree *tree, const bool *wanted, GHashTable *keys);
