/* The Tree view: calls from the top down, with the hot path open. */
#include "analysis/calls.h"
#include "analysis/text.h"
#include "tui/view.h"

enum { NAME_ROOM = 26, REVEALED_FUNCTIONS_MAX = 50 };

/* Both are by a node's key. */
typedef struct {
	GHashTable *folds;    /* the Fold that the user gave it */
	GHashTable *revealed; /* opened for the current search */
} Tree;

static void *as_pointer(uint64_t key)
{
	return (void *)(uintptr_t)key;
}

static void set_fold(Tree *tree, const Row *row, Fold fold)
{
	g_hash_table_insert(tree->folds, as_pointer(row->key), GUINT_TO_POINTER(fold));
}

static bool is_open(const CallNode *node, bool hottest, void *data)
{
	const Tree *tree = data;
	Fold fold = GPOINTER_TO_UINT(g_hash_table_lookup(tree->folds, as_pointer(node->key)));

	return g_hash_table_contains(tree->revealed, as_pointer(node->key)) ||
	       (fold == FOLD_NONE ? hottest : fold == FOLD_OPEN);
}

/* An outermost row is its own caller. */
static uint32_t caller_row(const Rows *rows, uint32_t at)
{
	uint32_t depth = rows_at(rows, at)->depth;

	while (depth > 0 && rows_at(rows, at)->depth >= depth)
		at--;
	return at;
}

static Rows *tree_rows(View *view)
{
	const List *list = &view->list;

	/* The hot path moves as samples come in; it must not close over the selection. */
	for (uint32_t at = list->selected; list->chosen && rows_at(list->rows, at)->depth > 0;) {
		at = caller_row(list->rows, at);
		set_fold(view->state, rows_at(list->rows, at), FOLD_OPEN);
	}
	g_autoptr(CallTree) calls = calltree_new(view->model->selection, (TreeShape){ 0 });
	return rows_tree(view->model->selection, calls,
	                 (TreeWalk){ .is_open = is_open, .data = view->state });
}

/* Where the hot path, which the list starts with, spends most. */
static uint32_t tree_first_choice(const View *view)
{
	const Rows *rows = view->list.rows;
	uint32_t best = 0;

	for (uint32_t at = 0; at < rows->array->len && rows_at(rows, at)->depth == at; at++)
		if (cost_order(rows_at(rows, at)->self, rows_at(rows, best)->self) < 0)
			best = at;
	return best;
}

/* Indents from the shallowest row on screen; a row that is still too deep gives its depth. */
static char *tree_label(const View *view, const Row *row, int width)
{
	static const char *const marks[][2] = {
		[FOLD_NONE] = { " ", " " }, [FOLD_CLOSED] = { "+", "▸" }, [FOLD_OPEN] = { "-", "▾" }
	};
	const List *list = &view->list;
	uint32_t shallowest = row->depth, deepest = row->depth,
	         room = (uint32_t)MAX(width - NAME_ROOM, 0);

	for (uint32_t at = list->top; at < MIN(list->top + list->page, list_length(list)); at++) {
		shallowest = MIN(shallowest, rows_at(list->rows, at)->depth);
		deepest = MAX(deepest, rows_at(list->rows, at)->depth);
	}
	uint32_t indent = (row->depth - shallowest) * (2 * (deepest - shallowest) <= room ? 2 : 1);
	GString *label = g_string_new(NULL);
	g_string_printf(label, "%*s%s ", (int)MIN(indent, room), "", marks[row->fold][draw_unicode()]);
	if (indent > room)
		g_string_append_printf(label, "[%u] ", row->depth);
	g_autofree char *name =
	    draw_fit_name(names_get(view->model->names, row->function), width - text_width(label->str));
	return g_string_free(g_string_append(label, name), FALSE);
}

static void refold(View *view, const Row *row)
{
	Tree *tree = view->state;

	set_fold(tree, row, row->fold == FOLD_OPEN ? FOLD_CLOSED : FOLD_OPEN);
	g_hash_table_remove(tree->revealed, as_pointer(row->key));
	view->list.chosen = view->outdated = true;
}

static bool tree_handle(View *view, Request request)
{
	List *list = &view->list;
	const Row *row = list_selected(list);

	if (!row || (request != REQUEST_LEFT && request != REQUEST_RIGHT && request != REQUEST_TOGGLE))
		return false;
	if (row->fold == FOLD_OPEN && request == REQUEST_RIGHT)
		list_choose(list, list->selected + 1);
	else if (row->fold != FOLD_OPEN && request == REQUEST_LEFT)
		list_choose(list, caller_row(list->rows, list->selected));
	else if (row->fold != FOLD_NONE)
		refold(view, row);
	return true;
}

static void reveal_node(Tree *tree, const StackNode *nodes, uint32_t node)
{
	g_autoptr(GArray) callers = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	uint64_t key = 0;

	while ((node = nodes[node].parent) != 0)
		g_array_append_vals(callers, &nodes[node].frame.function, 1);
	for (uint32_t i = callers->len; i-- > 0;) {
		key = calltree_key(key, g_array_index(callers, uint32_t, i));
		g_hash_table_add(tree->revealed, as_pointer(key));
	}
}

/* Opens the way to the dearest call of each of the dearest functions that match. */
static void tree_reveal(View *view, const char *query)
{
	const Selection *selection = view->model->selection;
	const StackNode *nodes = selection->nodes;
	Tree *tree = view->state;

	g_hash_table_remove_all(tree->revealed);
	view->outdated = true;
	if (!*query)
		return;
	g_autoptr(Rows) functions = rows_flat(selection);
	g_autofree uint32_t *dearest = g_new0(uint32_t, selection->profile->functions->len);
	for (uint32_t at = 1; at < selection->node_count; at++) {
		uint32_t *best = &dearest[nodes[at].frame.function];
		if (!*best || cost_order(nodes[at].total, nodes[*best].total) < 0)
			*best = at;
	}
	for (uint32_t at = 0, found = 0; at < functions->array->len && found < REVEALED_FUNCTIONS_MAX;
	     at++) {
		uint32_t function = rows_at(functions, at)->function;
		if (view_function_matches(view->model, function, query)) {
			reveal_node(tree, nodes, dearest[function]);
			found++;
		}
	}
}

static void tree_free(void *state)
{
	Tree *tree = state;

	g_hash_table_unref(tree->folds);
	g_hash_table_unref(tree->revealed);
	g_free(tree);
}

static const ViewType tree_type = {
	.name = "Tree",
	.columns = { { COLUMN_TOTAL_PCT, 0 },
	             { COLUMN_TOTAL, 60 },
	             { COLUMN_TOTAL_SAMPLES, 76 },
	             { COLUMN_SELF_PCT, 45 },
	             { COLUMN_SELF, 110 },
	             { COLUMN_MODULE, 130 },
	             { COLUMN_PLACE, 180 },
	             { COLUMN_DEPTH, 150 } },
	.label_heading = "Function",
	.lists_functions = true,
	.hints = { { REQUEST_TOGGLE, "fold" },
	           { REQUEST_OPEN, "source" },
	           { REQUEST_NEXT_VIEW, "view" },
	           { REQUEST_SEARCH, "search" },
	           { REQUEST_METRIC, "metric" },
	           { REQUEST_HELP, "help" },
	           { REQUEST_QUIT, "quit" } },
	.rows = tree_rows,
	.label = tree_label,
	.first_choice = tree_first_choice,
	.handle = tree_handle,
	.open = view_open_source,
	.reveal = tree_reveal,
	.free_state = tree_free,
};

View *tree_view_new(const Model *model)
{
	Tree *tree = g_new(Tree, 1);

	*tree = (Tree){ g_hash_table_new(NULL, NULL), g_hash_table_new(NULL, NULL) };
	return view_new(&tree_type, model, tree);
}
