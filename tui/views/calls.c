/* The Calls tab: a table of the probed functions. */
#include "table/counted_rows.h"
#include "text/text.h"
#include "tui/views/views.h"
#include "tui/widgets/labels.h"

static Rows *calls_rows(View *view)
{
	return rows_sort(rows_counted(view_selection(view), NULL), view_cells(view), view->order);
}

static char *calls_label(const View *view, const Row *row, int width)
{
	g_autofree char *name = label_function(view, row, width);
	g_autofree char *remark = cell_text(view_cells(view), row, COLUMN_REMARK);

	return *remark ? g_strdup_printf("%s  (%s)", name, remark) : g_steal_pointer(&name);
}

static char *calls_caption(const View *view)
{
	const Counts *counts = view_selection(view)->counts;

	return g_strdup(counts->timed
	                    ? "Calls are counted; Total and Per call are sampled; the rest is measured"
	                    : "Calls are counted; the times are sampled");
}

static char *calls_describe(const View *view)
{
	const Row *row = list_selected(&view->list);
	g_autofree char *remark = row ? cell_text(view_cells(view), row, COLUMN_REMARK) : NULL;

	if (!remark || !*remark)
		return NULL;
	g_autofree char *name = label_function(view, row, view->width - 3 - text_width(remark));

	return g_strconcat(name, ": ", remark, NULL);
}

static bool calls_is_available(const BrowserModel *model)
{
	return model->profile->probes->len > 0;
}

const ViewType calls_view = {
	.columns = { { COLUMN_CALLS, 0 },
	             { COLUMN_SELF, 100 },
	             { COLUMN_TOTAL, 50 },
	             { COLUMN_PER_CALL, 40 },
	             { COLUMN_INCLUSIVE, 120 },
	             { COLUMN_EXCLUSIVE, 140 },
	             { COLUMN_MIN, 140 },
	             { COLUMN_MEAN, 60 },
	             { COLUMN_P99, 100 },
	             { COLUMN_MAX, 75 },
	             { COLUMN_MODULE, 170 } },
	.label_heading = "Function",
	.label_column = COLUMN_SHORT_NAME,
	.sorted_by = COLUMN_CALLS,
	.if_empty = "The filters hide every probed function.",
	.hints = { { ACTION_OPEN, "detail" }, { ACTION_SORT, "sort" } },
	.is_available = calls_is_available,
	.rows = calls_rows,
	.label = calls_label,
	.caption = calls_caption,
	.describe = calls_describe,
};
