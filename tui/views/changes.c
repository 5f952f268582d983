/* A comparison's tabs, other than its Tree. */
#include "table/changed_rows.h"
#include "table/comparison_words.h"
#include "tui/views/changed_tree.h"
#include "tui/views/views.h"
#include "tui/widgets/labels.h"
#include "tui/widgets/text_view.h"

/* The verdict's column stands for the order that the rows come in, which no column shows: the
 * causes first, or the largest change in calls. */
static SortOrder order_of(const View *view)
{
	return view->order.column == COLUMN_VERDICT ? (SortOrder){ 0 } : view->order;
}

static Rows *changes_rows(View *view)
{
	Ranking ranking = view->type == &changes_view ? RANK_TOTALS : RANK_SELVES;
	SortOrder order = order_of(view);
	Rows *rows = rows_sort(rows_changed(view->model->comparison, ranking), view_cells(view), order);
	uint32_t count = rows->array->len;

	for (uint32_t at = 0; !order.column && view->order.reverse && at < count / 2; at++) {
		Row first = *rows_at(rows, at);
		*rows_at(rows, at) = *rows_at(rows, count - 1 - at);
		*rows_at(rows, count - 1 - at) = first;
	}
	return rows;
}

static Link link_to_tree(const View *view, const Row *row)
{
	bool is_in_tree = view->model->comparison->functions[row->function].node != 0;

	return is_in_tree ? (Link){ *row, &changed_tree_view } : NO_LINK;
}

#define CHANGES_VIEW(heading, other_ranking)                                                       \
	.columns = { CHANGE_COLUMNS }, .label_heading = (heading), .label_column = COLUMN_SHORT_NAME,  \
	.sorted_by = COLUMN_VERDICT,                                                                   \
	.hints = { { ACTION_OPEN, "in tree" },                                                         \
		       { ACTION_VARY, (other_ranking) },                                                   \
		       { ACTION_NEXT_VIEW, "view" },                                                       \
		       { ACTION_SORT, "sort" } },                                                          \
	.rows = changes_rows, .label = label_function, .label_style = change_style,                    \
	.describe = change_describe, .link = link_to_tree

static const ViewType self_view = { CHANGES_VIEW("Function (self)", "total"),
	                                .varied = &changes_view };
const ViewType changes_view = { CHANGES_VIEW("Function (total)", "self"), .varied = &self_view };

static Rows *calls_rows(View *view)
{
	return rows_sort(rows_changed_calls(view->model->comparison), view_cells(view), order_of(view));
}

static char *calls_caption(const View *view)
{
	return g_strdup(changed_calls_title(view->model->comparison));
}

static bool calls_is_available(const BrowserModel *model)
{
	return model->comparison->has_calls;
}

const ViewType changed_calls_view = {
	.columns = { { COLUMN_CALLS_BEFORE, 0 },
	             { COLUMN_CALLS_AFTER, 0 },
	             { COLUMN_CALLS_CHANGE, 100 },
	             { COLUMN_EACH_BEFORE, 70 },
	             { COLUMN_EACH_AFTER, 70 },
	             { COLUMN_EACH_CHANGE, 100 },
	             { COLUMN_EACH_SOURCE, 70 } },
	.label_heading = "Function",
	.label_column = COLUMN_SHORT_NAME,
	.sorted_by = COLUMN_VERDICT,
	.if_empty = "No counted function was called.",
	.hints = { { ACTION_OPEN, "in tree" }, { ACTION_NEXT_VIEW, "view" }, { ACTION_SORT, "sort" } },
	.is_available = calls_is_available,
	.rows = calls_rows,
	.label = label_function,
	.label_style = change_style,
	.link = link_to_tree,
	.caption = calls_caption,
	.describe = change_describe,
};

static void write_findings(View *view)
{
	const Comparison *comparison = view->model->comparison;
	g_autoptr(GPtrArray) findings = comparison_findings(comparison, view->model->names);

	for (uint32_t i = 0; i < findings->len; i++) {
		const char *line = findings->pdata[i];
		text_view_add(view, "%s", *line ? line : " ");
	}
	text_view_add_each(view, "Note: ", comparison->notes);
}

const ViewType findings_view = {
	TEXT_VIEW,
	.has_summary = true,
	.hints = { { ACTION_NEXT_VIEW, "view" } },
	.write_text = write_findings,
};
