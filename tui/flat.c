/* The Flat view: a row for each function, sorted by self cost. */
#include "tui/view.h"

static Rows *flat_rows(View *view)
{
	return rows_flat(view->model->selection);
}

static char *flat_label(const View *view, const Row *row, int width)
{
	return draw_fit_name(names_get(view->model->names, row->function), width);
}

static const ViewType flat_type = {
	.name = "Flat",
	.columns = { { COLUMN_SELF_PCT, 0 },
	             { COLUMN_SELF, 50 },
	             { COLUMN_SELF_SAMPLES, 60 },
	             { COLUMN_TOTAL_PCT, 40 },
	             { COLUMN_TOTAL, 90 },
	             { COLUMN_TOTAL_SAMPLES, 120 },
	             { COLUMN_MODULE, 76 },
	             { COLUMN_PLACE, 140 } },
	.label_heading = "Function",
	.lists_functions = true,
	.hints = { { REQUEST_OPEN, "source" },
	           { REQUEST_NEXT_VIEW, "view" },
	           { REQUEST_SEARCH, "search" },
	           { REQUEST_METRIC, "metric" },
	           { REQUEST_MINE, "mine" },
	           { REQUEST_HELP, "help" },
	           { REQUEST_QUIT, "quit" } },
	.rows = flat_rows,
	.label = flat_label,
	.open = view_open_source,
};

View *flat_view_new(const Model *model)
{
	return view_new(&flat_type, model, NULL);
}
