/* The Tree tab: calls from the top down or the bottom up, with the hot path unfolded. */
#include "tui/views/views.h"
#include "tui/widgets/labels.h"
#include "tui/widgets/search.h"
#include "tui/widgets/zoom.h"

typedef struct {
	Zoom zoom;
	GHashTable *folds;    /* by key: the Fold that the user gave a node */
	GHashTable *revealed; /* the keys of the nodes that the current search unfolded */
} TreeState;

static void set_fold(TreeState *tree, uint64_t key, Fold fold)
{
	g_hash_table_insert(tree->folds, GSIZE_TO_POINTER(key), GUINT_TO_POINTER(fold));
}

/* Bottom-up, the first screen is the list of hot functions, so nothing starts open. */
static bool is_open(const CallNode *node, bool hottest, void *data)
{
	const TreeState *tree = data;
	Fold fold = GPOINTER_TO_UINT(g_hash_table_lookup(tree->folds, GSIZE_TO_POINTER(node->key)));

	if (g_hash_table_contains(tree->revealed, GSIZE_TO_POINTER(node->key)))
		return true;
	if (fold != FOLD_NONE)
		return fold == FOLD_OPEN;
	return hottest && (!tree->zoom.shape.bottom_up || tree->zoom.path->len > 0);
}

static Rows *tree_rows(View *view)
{
	const List *list = &view->list;
	TreeState *tree = view->state;
	uint32_t top = zoom_top(&tree->zoom, view);

	/* The hot path moves as samples come in, so keep the selected row's ancestors unfolded. */
	for (uint32_t at = list->selected;
	     list->chosen && list_selected(list) && rows_at(list->rows, at)->depth > 0;) {
		at = list_parent(list, at);
		set_fold(tree, rows_at(list->rows, at)->key, FOLD_OPEN);
	}
	return rows_tree(view_selection(view), tree->zoom.tree,
	                 (TreeWalk){ .top = top, .is_open = is_open, .data = tree });
}

/* Of the chain of most expensive calls from row `first`, the one with the highest self cost. */
static uint32_t hot_path_end(const Rows *rows, uint32_t first)
{
	uint32_t best = first;

	for (uint32_t at = first + 1;
	     at < rows->array->len && rows_at(rows, at)->depth > rows_at(rows, at - 1)->depth; at++)
		if (cost_order(rows_at(rows, at)->self, rows_at(rows, best)->self) < 0)
			best = at;
	return best;
}

static uint32_t tree_default_row(const View *view)
{
	return hot_path_end(view->list.rows, 0);
}

static void follow_hot_path(View *view)
{
	TreeState *tree = view->state;
	List *list = &view->list;
	g_autoptr(GArray) path = zoom_path_to_selection(&tree->zoom, list);
	CallTree *calls = tree->zoom.tree;

	for (uint32_t node = calltree_descend(calls, path); calltree_node(calls, node)->has_children;) {
		set_fold(tree, calltree_node(calls, node)->key, FOLD_OPEN);
		calltree_children(calls, node, &node);
	}
	list->chosen = view->outdated = true;
	view_refresh(view);
	list_choose(list, hot_path_end(list->rows, list->selected));
}

static bool tree_handle(View *view, Action action)
{
	TreeState *tree = view->state;

	if (action == ACTION_VARY || action == ACTION_RECURSION) {
		g_hash_table_remove_all(tree->folds);
		g_hash_table_remove_all(tree->revealed);
	}
	if (action == ACTION_HOT_PATH && list_selected(&view->list)) {
		follow_hot_path(view);
		return true;
	}
	FoldResult folding = view_fold(view, action);
	if (folding.row) {
		set_fold(tree, folding.row->key, folding.row->fold == FOLD_OPEN ? FOLD_CLOSED : FOLD_OPEN);
		g_hash_table_remove(tree->revealed, GSIZE_TO_POINTER(folding.row->key));
	}
	return folding.handled || zoom_handle(&tree->zoom, view, action);
}

/* Unfolds the path to the most expensive call of each of the most expensive matching functions. */
static void tree_reveal(View *view, const char *query)
{
	TreeState *tree = view->state;

	g_hash_table_remove_all(tree->revealed);
	view->outdated = true;
	if (!*query)
		return;
	g_autoptr(Rows) functions = rows_flat(view_selection(view));
	g_autofree bool *wanted = g_new0(bool, view->model->profile->functions->len);
	for (uint32_t at = 0, found = 0; at < functions->array->len && found < REVEALED_FUNCTIONS_MAX;
	     at++) {
		uint32_t function = rows_at(functions, at)->function;
		wanted[function] = search_matches_function(view->model, function, query);
		found += wanted[function];
	}
	calltree_find_paths(tree->zoom.tree, wanted, tree->revealed);
}

static char *tree_caption(const View *view)
{
	return zoom_caption(&((const TreeState *)view->state)->zoom, view);
}

static void *tree_new(const View *view G_GNUC_UNUSED)
{
	TreeState tree = { zoom_init(), g_hash_table_new(NULL, NULL), g_hash_table_new(NULL, NULL) };

	return g_memdup2(&tree, sizeof tree);
}

static void tree_free(void *state)
{
	TreeState *tree = state;

	zoom_clear(&tree->zoom);
	g_hash_table_unref(tree->folds);
	g_hash_table_unref(tree->revealed);
	g_free(tree);
}

const ViewType tree_view = {
	.columns = { { COLUMN_TOTAL_PCT, 0 },
	             { COLUMN_TOTAL, 60 },
	             { COLUMN_TOTAL_SAMPLES, 100 },
	             { COLUMN_SELF_PCT, 45 },
	             { COLUMN_SELF, 110 },
	             { COLUMN_MODULE, 130 },
	             { COLUMN_PLACE, 180 },
	             { COLUMN_DEPTH, 150 } },
	.label_heading = "Function",
	.hints = { { ACTION_TOGGLE, "fold" },
	           { ACTION_HOT_PATH, "hot path" },
	           { ACTION_ZOOM, "zoom" },
	           { ACTION_VARY, "turn" },
	           { ACTION_RECURSION, "recursion" },
	           { ACTION_OPEN, "detail" } },
	.rows = tree_rows,
	.label = label_tree,
	.default_row = tree_default_row,
	.handle = tree_handle,
	.reveal = tree_reveal,
	.caption = tree_caption,
	.new_state = tree_new,
	.free_state = tree_free,
};
