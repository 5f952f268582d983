/* A comparison's Flat view, by total or by self cost; its Calls; and its Summary. */
#include "table/changed_rows.h"
#include "table/comparison_words.h"
#include "tui/views/views.h"
#include "tui/widgets/prose.h"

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

static Rows *ranked(const View *view, Ranking ranking)
{
	/* The verdict's column stands for the ranking, which puts the causes first. */
	SortOrder order = view->order.column == COLUMN_VERDICT ? (SortOrder){ 0 } : view->order;
	Rows *rows = rows_sort(rows_changed(view->model->comparison, ranking), view_cells(view), order);
	uint32_t count = rows->array->len;

	for (uint32_t at = 0; !order.column && view->order.reverse && at < count / 2; at++) {
		Row first = *rows_at(rows, at);
		*rows_at(rows, at) = *rows_at(rows, count - 1 - at);
		*rows_at(rows, count - 1 - at) = first;
	}
	return rows;
}

static Rows *total_rows(View *view)
{
	return ranked(view, RANK_TOTALS);
}

static Rows *self_rows(View *view)
{
	return ranked(view, RANK_SELVES);
}

static View *open_in_tree(const View *view)
{
	uint32_t function = list_selected(&view->list)->function;
	uint32_t node = view->model->comparison->functions[function].node;

	return node ? changed_path_view_new(view->model, node) : NULL;
}

static bool changes_handle(View *view, Action action);

#define CHANGES_VIEW                                                                               \
	.name = "Flat", .columns = { CHANGE_COLUMNS }, .label_column = COLUMN_SHORT_NAME,              \
	.label = view_function_label, .label_style = change_style, .describe = change_describe,        \
	.handle = changes_handle, .open = open_in_tree

static const ViewType changes_types[] = {
	[RANK_TOTALS] = { CHANGES_VIEW, .label_heading = "Function (total)", .rows = total_rows,
	                  .hints = { { ACTION_OPEN, "in tree" },
	                             { ACTION_VARY, "self" },
	                             { ACTION_NEXT_VIEW, "view" },
	                             { ACTION_SORT, "sort" } } },
	[RANK_SELVES] = { CHANGES_VIEW, .label_heading = "Function (self)", .rows = self_rows,
	                  .hints = { { ACTION_OPEN, "in tree" },
	                             { ACTION_VARY, "total" },
	                             { ACTION_NEXT_VIEW, "view" },
	                             { ACTION_SORT, "sort" } } },
};

static bool changes_handle(View *view, Action action)
{
	if (action != ACTION_VARY)
		return false;
	view->type = &changes_types[view->type == changes_types ? RANK_SELVES : RANK_TOTALS];
	view_start_over(view);
	return true;
}

View *changes_view_new(Model *model)
{
	View *view = view_new(&changes_types[RANK_TOTALS], model, NULL);

	view->order.column = COLUMN_VERDICT;
	return view;
}

/* At first the order is that of the change in calls, which no column shows by itself. */
static Rows *calls_rows(View *view)
{
	SortOrder order = view->order.column == COLUMN_VERDICT ? (SortOrder){ 0 } : view->order;

	return rows_sort(rows_changed_calls(view->model->comparison), view_cells(view), order);
}

static char *calls_caption(const View *view)
{
	return g_strdup(changed_calls_title(view->model->comparison));
}

static const ViewType calls_type = {
	.name = "Calls",
	.columns = { { COLUMN_CALLS_BEFORE, 0 },
	             { COLUMN_CALLS_AFTER, 0 },
	             { COLUMN_CALLS_CHANGE, 100 },
	             { COLUMN_EACH_BEFORE, 70 },
	             { COLUMN_EACH_AFTER, 70 },
	             { COLUMN_EACH_CHANGE, 100 },
	             { COLUMN_EACH_SOURCE, 70 } },
	.label_heading = "Function",
	.label_column = COLUMN_SHORT_NAME,
	.if_empty = "No counted function was called.",
	.hints = { { ACTION_OPEN, "in tree" }, { ACTION_NEXT_VIEW, "view" }, { ACTION_SORT, "sort" } },
	.rows = calls_rows,
	.label = view_function_label,
	.label_style = change_style,
	.open = open_in_tree,
	.caption = calls_caption,
	.describe = change_describe,
};

View *changed_calls_view_new(Model *model)
{
	if (!model->comparison->has_calls)
		return NULL;
	View *view = view_new(&calls_type, model, NULL);

	view->order.column = COLUMN_VERDICT;
	return view;
}

static Rows *findings_rows(View *view)
{
	const Comparison *comparison = view->model->comparison;
	g_autoptr(GPtrArray) findings = comparison_findings(comparison, view->model->names);

	for (uint32_t i = 0; i < findings->len; i++) {
		const char *line = findings->pdata[i];
		prose_add(view, "%s", *line ? line : " ");
	}
	for (uint32_t i = 0; i < comparison->notes->len; i++)
		prose_add(view, "Note: %s", (const char *)comparison->notes->pdata[i]);
	return prose_rows(view);
}

static const ViewType findings_type = {
	PROSE_VIEW,
	.name = "Summary",
	.has_summary = true,
	.hints = { { ACTION_NEXT_VIEW, "view" } },
	.rows = findings_rows,
};

View *findings_view_new(Model *model)
{
	return prose_view_new(&findings_type, model, NULL);
}
