/* A function's detail: its callers and callees, and what its probe found, above its source. */
#include "table/calls.h"
#include "tui/views/views.h"
#include "tui/widgets/panes.h"

enum { PANE_CALLERS, PANE_CALLEES, PANE_FIGURES, PANE_SOURCE };
enum { CALLS_SHARE = 4, FIGURES_SHARE = 2, CHART_SHARE = 4 };

static uint32_t function_of(const View *view)
{
	return GPOINTER_TO_UINT(view->state);
}

static Rows *caller_rows(View *view)
{
	return rows_callers_of(view_selection(view), function_of(view));
}

static Rows *callee_rows(View *view)
{
	return rows_callees_of(view_selection(view), (ProfileFrame){ .function = function_of(view) });
}

#define CALLS_VIEW                                                                                 \
	.columns = { { COLUMN_TOTAL_PCT, 0 }, { COLUMN_TOTAL, 36 }, { COLUMN_PLACE, 90 } },            \
	.label = view_function_label, .hints = { { ACTION_OPEN, "detail" } }

static const ViewType callers_type = { CALLS_VIEW, .label_heading = "Callers",
	                                   .if_empty = "No callers.", .rows = caller_rows };
static const ViewType callees_type = { CALLS_VIEW, .label_heading = "Callees",
	                                   .if_empty = "No callees.", .rows = callee_rows };

static void function_arrange(View *view, Area area)
{
	View *callers = pane_at(view, PANE_CALLERS), *callees = pane_at(view, PANE_CALLEES);
	int half = area.width / 2, wanted = MAX(pane_height(callers, half), pane_height(callees, half));
	View *figures = pane_at(view, PANE_FIGURES);

	figures_pane_fit(figures, area.height / CHART_SHARE);
	int lines = MIN(pane_height(figures, area.width), area.height / FIGURES_SHARE);
	int spare = area.height - lines - pane_height(pane_at(view, PANE_SOURCE), area.width);
	Area top = area_take_top(&area, MIN(wanted, MAX(spare, area.height / CALLS_SHARE + 1)));

	callers->area = area_take_left(&top, half - 1);
	area_take_left(&top, 1);
	callees->area = top;
	figures->area = area_take_top(&area, lines);
	pane_at(view, PANE_SOURCE)->area = area;
}

static char *function_caption(const View *view)
{
	return view_function_caption(view, function_of(view));
}

static const ViewType function_type = {
	.name = "Function",
	.hints = { { ACTION_NEXT_PANE, "callers" },
	           { ACTION_ANNOTATE, "asm" },
	           { ACTION_EDIT, "edit" } },
	.arrange = function_arrange,
	.caption = function_caption,
};

View *function_view_new(Model *model, ProfileFrame place)
{
	void *function = GUINT_TO_POINTER(place.function);
	View *view =
	    panes_new(&function_type, model, view_new(&callers_type, model, function),
	              view_new(&callees_type, model, function), figures_pane_new(model, place.function),
	              source_view_new(model, place), NULL);

	view->state = function;
	view->home = PANE_SOURCE;
	return view;
}
