/* The Calls view, a table of the probed functions; and one function's figures, for its detail. */
#include "analysis/histogram.h"
#include "table/counted_rows.h"
#include "text/text.h"
#include "tui/views/views.h"
#include "tui/widgets/prose.h"

enum { CHART_MARGIN = 3 };

static Rows *calls_rows(View *view)
{
	return rows_sort(rows_counted(view_selection(view), NULL), view_cells(view), view->order);
}

static char *calls_label(const View *view, const Row *row, int width)
{
	g_autofree char *name = view_function_label(view, row, width);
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

	if (!row || !*remark)
		return row ? row_describe(view_cells(view), row, view->width - 1) : NULL;
	g_autofree char *name = view_function_label(view, row, view->width - 3 - text_width(remark));

	return g_strconcat(name, ": ", remark, NULL);
}

static const ViewType calls_type = {
	.name = "Calls",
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
	.if_empty = "The filters hide every probed function.",
	.hints = { { ACTION_OPEN, "detail" }, { ACTION_SORT, "sort" } },
	.rows = calls_rows,
	.label = calls_label,
	.caption = calls_caption,
	.describe = calls_describe,
};

View *calls_view_new(Model *model)
{
	if (model->profile->probes->len == 0)
		return NULL;
	View *view = view_new(&calls_type, model, NULL);

	view->order.column = COLUMN_CALLS;
	return view;
}

/* "min 1 ms, max 2 ms". `ids` ends with COLUMN_END. */
static char *list_cells(const View *view, const Row *row, const ColumnId *ids)
{
	GString *text = g_string_new(NULL);

	for (; *ids; ids++) {
		g_autofree char *name = g_ascii_strdown(columns[*ids].heading, -1);
		g_autofree char *value = cell_format(view_cells(view), row, *ids);

		g_string_append_printf(text, "%s%s %s", text->len ? ", " : "", name, value);
	}
	return g_string_free(text, FALSE);
}

static void add_measured(View *view, const Row *subject, const Measured *times)
{
	g_autofree char *each = list_cells(
	    view, subject, (ColumnId[]){ COLUMN_MIN, COLUMN_MEAN, COLUMN_P99, COLUMN_MAX, COLUMN_END });
	g_autofree char *all =
	    list_cells(view, subject, (ColumnId[]){ COLUMN_INCLUSIVE, COLUMN_EXCLUSIVE, COLUMN_END });
	g_auto(GStrv) chart =
	    histogram_draw(times, view->width - CHART_MARGIN, subject->item, draw_unicode());

	prose_add(view, "Measured in all: %s", all);
	prose_add(view, "Measured per call: %s", each);
	for (char **line = chart; *line; line++)
		prose_add(view, "%s", *line);
}

/* The subject's item is the height of the chart. */
static Rows *figure_rows(View *view)
{
	const Row *subject = &((const Prose *)view->state)->subject;
	const Counted *counted = row_counted(view_selection(view), subject);
	if (!counted)
		return prose_rows(view);
	g_autofree char *calls = counted_describe(counted);
	g_autofree char *each = cell_format(view_cells(view), subject, COLUMN_PER_CALL);

	prose_add(view, "%s%s%s%s", calls, *each ? ". By the samples, " : "", each,
	          *each ? " a call." : ".");
	if (counted->measured.calls > 0)
		add_measured(view, subject, &counted->measured);
	return prose_rows(view);
}

static const ViewType figures_type = {
	PROSE_VIEW,
	.shows_counts = true,
	.if_empty = "",
	.rows = figure_rows,
};

View *figures_pane_new(Model *model, uint32_t function)
{
	return prose_view_new(&figures_type, model, &(Row){ .function = function });
}

void figures_pane_fit(View *pane, int chart_height)
{
	Row *subject = &((Prose *)pane->state)->subject;

	pane->outdated |= subject->item != (uint32_t)chart_height;
	subject->item = (uint32_t)chart_height;
}
