/* A comparison's Tree view: paths of calls, open down to the causes. */
#include <string.h>

#include "table/changed_rows.h"
#include "tui/views/views.h"
#include "tui/widgets/search.h"

enum { OPENED_CAUSES_MAX = 3 };

typedef struct {
	bool *open, *revealed; /* by node: by the user or at first; for the current search */
	uint32_t first;        /* the node that is selected at first */
} Tree;

static void open_way(const Comparison *comparison, bool *marks, uint32_t node)
{
	const StackNode *nodes = comparison->sides[AFTER].nodes;

	for (node = nodes[node].parent; node; node = nodes[node].parent)
		marks[node] = true;
}

static Rows *tree_rows(View *view)
{
	const Comparison *comparison = view->model->comparison;
	const Tree *tree = view->state;
	g_autofree bool *open = g_new(bool, comparison->sides[AFTER].node_count);

	if (view->list.chosen && list_selected(&view->list))
		open_way(comparison, tree->open, (uint32_t)list_selected(&view->list)->key);
	for (uint32_t at = 0; at < comparison->sides[AFTER].node_count; at++)
		open[at] = tree->open[at] || tree->revealed[at];
	return rows_changed_tree(comparison, open);
}

static uint32_t tree_first_choice(const View *view)
{
	for (uint32_t at = 0; at < list_length(&view->list); at++)
		if (rows_at(view->list.rows, at)->key == ((const Tree *)view->state)->first)
			return at;
	return 0;
}

static bool tree_handle(View *view, Action action)
{
	Tree *tree = view->state;
	Folding folding = view_fold(view, action == ACTION_OPEN ? ACTION_TOGGLE : action);

	if (folding.row) {
		tree->open[folding.row->key] = folding.row->fold != FOLD_OPEN;
		tree->revealed[folding.row->key] = false;
	}
	return folding.handled;
}

static void tree_reveal(View *view, const char *query)
{
	const Comparison *comparison = view->model->comparison;
	g_autoptr(Rows) functions = rows_changed(comparison, RANK_TOTALS);
	Tree *tree = view->state;

	memset(tree->revealed, 0, comparison->sides[AFTER].node_count * sizeof(bool));
	view->outdated = true;
	for (uint32_t at = 0, found = 0;
	     *query && at < functions->array->len && found < REVEALED_FUNCTIONS_MAX; at++) {
		uint32_t function = rows_at(functions, at)->function;
		if (search_matches_function(view->model, function, query)) {
			open_way(comparison, tree->revealed, comparison->functions[function].node);
			found++;
		}
	}
}

static void tree_free(void *state)
{
	g_free(((Tree *)state)->open);
	g_free(((Tree *)state)->revealed);
	g_free(state);
}

static const ViewType tree_type = {
	.name = "Tree",
	.columns = { CHANGE_COLUMNS },
	.label_heading = "Function",
	.hints = { { ACTION_TOGGLE, "fold" }, { ACTION_NEXT_VIEW, "view" } },
	.rows = tree_rows,
	.label = view_tree_label,
	.label_style = change_style,
	.describe = change_describe,
	.first_choice = tree_first_choice,
	.handle = tree_handle,
	.reveal = tree_reveal,
	.free_state = tree_free,
};

View *changed_path_view_new(Model *model, uint32_t node)
{
	uint32_t count = model->comparison->sides[AFTER].node_count;
	Tree *tree = g_new(Tree, 1);

	*tree = (Tree){ g_new0(bool, count), g_new0(bool, count), node };
	tree->open[node] = true;
	open_way(model->comparison, tree->open, node);
	return view_new(&tree_type, model, tree);
}

/* Without a cause, it opens at the largest difference in self cost. */
View *changed_tree_view_new(Model *model)
{
	const Comparison *comparison = model->comparison;
	const FunctionChange *functions = comparison->functions;
	g_autoptr(Rows) totals = rows_changed(comparison, RANK_TOTALS);
	g_autoptr(Rows) selves = rows_changed(comparison, RANK_SELVES);
	bool has_cause = totals->array->len > 0 && functions[rows_at(totals, 0)->function].is_cause;
	const Rows *rows = has_cause ? totals : selves;
	View *view = changed_path_view_new(
	    model, rows->array->len ? functions[rows_at(rows, 0)->function].node : 0);

	for (uint32_t at = 1; at < MIN(totals->array->len, OPENED_CAUSES_MAX); at++)
		if (functions[rows_at(totals, at)->function].is_cause)
			open_way(comparison, ((Tree *)view->state)->open,
			         functions[rows_at(totals, at)->function].node);
	return view;
}
