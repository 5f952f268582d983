/* A function's detail: its callers and callees, and what its probe measured, above its source.
 * The subject is the function or one of its lines. */
#include "analysis/histogram.h"
#include "table/calls.h"
#include "table/counted_rows.h"
#include "tui/views/source.h"
#include "tui/views/views.h"
#include "tui/widgets/labels.h"
#include "tui/widgets/panes.h"
#include "tui/widgets/text_view.h"

enum { PANE_CALLERS, PANE_CALLEES, PANE_FIGURES, PANE_SOURCE };
enum { CALLS_SHARE = 4, FIGURES_SHARE = 2, CHART_SHARE = 4, CHART_MARGIN = 3 };

static Rows *caller_rows(View *view)
{
	return rows_callers_of(view_selection(view), view->subject.function);
}

static Rows *callee_rows(View *view)
{
	return rows_callees_of(view_selection(view),
	                       (ProfileFrame){ .function = view->subject.function });
}

#define CALLS_VIEW                                                                                 \
	.columns = { { COLUMN_TOTAL_PCT, 0 }, { COLUMN_TOTAL, 36 }, { COLUMN_PLACE, 90 } },            \
	.label = label_function, .hints = { { ACTION_OPEN, "detail" } }

static const ViewType callers_pane = { CALLS_VIEW, .label_heading = "Callers",
	                                   .if_empty = "No callers.", .rows = caller_rows };
static const ViewType callees_pane = { CALLS_VIEW, .label_heading = "Callees",
	                                   .if_empty = "No callees.", .rows = callee_rows };

/* "min 1 ms, max 2 ms". `ids` ends with COLUMN_END. */
static char *list_cells(const View *view, const Row *row, const ColumnId *ids)
{
	GString *text = g_string_new(NULL);

	for (; *ids; ids++) {
		g_autofree char *name = g_ascii_strdown(column_info(*ids)->heading, -1);
		g_autofree char *value = cell_format(view_cells(view), row, *ids);

		g_string_append_printf(text, "%s%s %s", text->len ? ", " : "", name, value);
	}
	return g_string_free(text, FALSE);
}

static void add_measured(View *view, const Row *subject, const MeasuredTimes *times)
{
	g_autofree char *each = list_cells(
	    view, subject, (ColumnId[]){ COLUMN_MIN, COLUMN_MEAN, COLUMN_P99, COLUMN_MAX, COLUMN_END });
	g_autofree char *all =
	    list_cells(view, subject, (ColumnId[]){ COLUMN_INCLUSIVE, COLUMN_EXCLUSIVE, COLUMN_END });
	g_auto(GStrv) chart = histogram_draw(times, view->width - CHART_MARGIN,
	                                     GPOINTER_TO_UINT(view->state), draw_unicode());

	text_view_add(view, "Measured in all: %s", all);
	text_view_add(view, "Measured per call: %s", each);
	for (char **line = chart; *line; line++)
		text_view_add(view, "%s", *line);
}

/* The figures of shared code cover its twins, but the other panes do not. */
static void add_twins(View *view)
{
	g_autoptr(Rows) twins = rows_twins_of(view_selection(view), view->subject.function);

	for (uint32_t at = 0; at < twins->array->len; at++) {
		g_autofree char *name = label_function(view, rows_at(twins, at), view->width / 2);
		g_autofree char *cost = list_cells(view, rows_at(twins, at),
		                                   (ColumnId[]){ COLUMN_SELF, COLUMN_TOTAL, COLUMN_END });

		text_view_add(view, "Also counted, but listed as %s: %s", name, cost);
	}
}

/* The pane's state is the height of the histogram. */
static void write_figures(View *view)
{
	const Row *subject = &(Row){ .kind = ROW_FUNCTION, .function = view->subject.function };
	const CountedFunction *counted = row_counted(view_selection(view), subject);
	if (!counted)
		return;
	g_autofree char *calls = counted_describe(counted);
	g_autofree char *each = cell_format(view_cells(view), subject, COLUMN_PER_CALL);

	text_view_add(view, "%s%s%s%s", calls, *each ? ". By the samples, " : "", each,
	              *each ? " a call." : ".");
	if (counted->measured.calls > 0)
		add_measured(view, subject, &counted->measured);
	if (counted->sharers > 1)
		add_twins(view);
}

static const ViewType figures_pane = {
	TEXT_VIEW,
	.shows_counts = true,
	.if_empty = "",
	.write_text = write_figures,
};

static void function_arrange(View *view, Rect area)
{
	View *callers = view->panes[PANE_CALLERS], *callees = view->panes[PANE_CALLEES];
	int half = area.width / 2, wanted = MAX(pane_height(callers, half), pane_height(callees, half));
	View *figures = view->panes[PANE_FIGURES];
	void *chart_height = GUINT_TO_POINTER(area.height / CHART_SHARE);

	figures->outdated |= figures->state != chart_height;
	figures->state = chart_height;
	int lines = MIN(pane_height(figures, area.width), area.height / FIGURES_SHARE);
	int spare = area.height - lines - pane_height(view->panes[PANE_SOURCE], area.width);
	Rect top = rect_take_top(&area, MIN(wanted, MAX(spare, area.height / CALLS_SHARE + 1)));

	callers->area = rect_take_left(&top, half - 1);
	rect_take_left(&top, 1);
	callees->area = top;
	figures->area = rect_take_top(&area, lines);
	view->panes[PANE_SOURCE]->area = area;
}

const ViewType function_view = {
	.hints = { { ACTION_NEXT_PANE, "callers" },
	           { ACTION_ANNOTATE, "asm" },
	           { ACTION_EDIT, "edit" } },
	.panes = { &callers_pane, &callees_pane, &figures_pane, &source_pane },
	.default_pane = PANE_SOURCE,
	.arrange = function_arrange,
	.caption = label_subject_with_cost,
};
