#include "tui/views/changed_tree.h"

#include <string.h>

#include "table/changed_rows.h"
#include "table/comparison_words.h"
#include "tui/widgets/labels.h"
#include "tui/widgets/search.h"

enum { OPENED_CAUSES_MAX = 3 };

typedef struct {
	bool *open, *revealed; /* by node: unfolded at first or by the user; by the search */
	uint32_t first;        /* the node that is selected at first */
} ChangedTreeState;

Style change_style(const Row *row)
{
	Verdict verdict = row->change->verdict;

	return verdict == VERDICT_SLOWER   ? STYLE_HOT
	       : verdict == VERDICT_FASTER ? STYLE_WARM
	                                   : STYLE_PLAIN;
}

char *change_describe(const View *view)
{
	const Row *row = list_selected(&view->list);

	return row ? comparison_describe_change(view->model->comparison, row->change) : NULL;
}

static void mark_ancestors(const Comparison *comparison, bool *marks, uint32_t node)
{
	const StackNode *nodes = comparison->sides[AFTER].nodes;

	for (node = nodes[node].parent; node; node = nodes[node].parent)
		marks[node] = true;
}

static Rows *tree_rows(View *view)
{
	const Comparison *comparison = view->model->comparison;
	const ChangedTreeState *tree = view->state;
	g_autofree bool *open = g_new(bool, comparison->sides[AFTER].node_count);

	if (view->list.chosen && list_selected(&view->list))
		mark_ancestors(comparison, tree->open, (uint32_t)list_selected(&view->list)->key);
	for (uint32_t at = 0; at < comparison->sides[AFTER].node_count; at++)
		open[at] = tree->open[at] || tree->revealed[at];
	return rows_changed_tree(comparison, open);
}

static uint32_t tree_default_row(const View *view)
{
	int64_t at = list_find_key(&view->list, ((const ChangedTreeState *)view->state)->first);

	return (uint32_t)MAX(at, 0);
}

static bool tree_handle(View *view, Action action)
{
	ChangedTreeState *tree = view->state;
	FoldResult folding = view_fold(view, action == ACTION_OPEN ? ACTION_TOGGLE : action);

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
	ChangedTreeState *tree = view->state;

	memset(tree->revealed, 0, comparison->sides[AFTER].node_count * sizeof(bool));
	view->outdated = true;
	for (uint32_t at = 0, found = 0;
	     *query && at < functions->array->len && found < REVEALED_FUNCTIONS_MAX; at++) {
		uint32_t function = rows_at(functions, at)->function;
		if (search_matches_function(view->model, function, query)) {
			mark_ancestors(comparison, tree->revealed, comparison->functions[function].node);
			found++;
		}
	}
}

/* Unfolds the paths to the lesser causes, and returns the node of the first. Without a cause, that
 * is the node with the largest difference in self cost. */
static uint32_t open_causes(const Comparison *comparison, bool *open)
{
	const FunctionChange *functions = comparison->functions;
	g_autoptr(Rows) totals = rows_changed(comparison, RANK_TOTALS);
	g_autoptr(Rows) selves = rows_changed(comparison, RANK_SELVES);
	bool has_cause = totals->array->len > 0 && functions[rows_at(totals, 0)->function].is_cause;
	const Rows *rows = has_cause ? totals : selves;

	for (uint32_t at = 1; at < MIN(totals->array->len, OPENED_CAUSES_MAX); at++)
		if (functions[rows_at(totals, at)->function].is_cause)
			mark_ancestors(comparison, open, functions[rows_at(totals, at)->function].node);
	return rows->array->len ? functions[rows_at(rows, 0)->function].node : 0;
}

static void *tree_new(const View *view)
{
	const Comparison *comparison = view->model->comparison;
	uint32_t count = comparison->sides[AFTER].node_count;
	ChangedTreeState tree = { .open = g_new0(bool, count), .revealed = g_new0(bool, count) };

	tree.first = view->subject.kind == ROW_OTHER
	                 ? open_causes(comparison, tree.open)
	                 : comparison->functions[view->subject.function].node;
	tree.open[tree.first] = true;
	mark_ancestors(comparison, tree.open, tree.first);
	return g_memdup2(&tree, sizeof tree);
}

static void tree_free(void *state)
{
	g_free(((ChangedTreeState *)state)->open);
	g_free(((ChangedTreeState *)state)->revealed);
	g_free(state);
}

const ViewType changed_tree_view = {
	.columns = { CHANGE_COLUMNS },
	.label_heading = "Function",
	.hints = { { ACTION_TOGGLE, "fold" }, { ACTION_NEXT_VIEW, "view" } },
	.rows = tree_rows,
	.label = label_tree,
	.label_style = change_style,
	.describe = change_describe,
	.default_row = tree_default_row,
	.handle = tree_handle,
	.reveal = tree_reveal,
	.new_state = tree_new,
	.free_state = tree_free,
};
