/* Lists of stalls, and the stack of one. */
#include "table/stalls.h"
#include "profile/contents.h"
#include "table/calls.h"
#include "text/text.h"
#include "tui/views/views.h"
#include "tui/widgets/labels.h"

static Rows *stall_rows(View *view)
{
	return rows_stalls(view_selection(view), model_stalls(view->model));
}

/* Only the longest at each line, since a stall that recurs would hide all others. */
static Rows *top_stall_rows(View *view)
{
	g_autoptr(Rows) stalls = stall_rows(view);
	Rows *rows = rows_new();

	for (uint32_t at = 0; at < stalls->array->len; at++) {
		const Row *stall = rows_at(stalls, at);
		bool known = false;

		for (uint32_t i = 0; i < rows->array->len; i++)
			known |= rows_at(rows, i)->function == stall->function &&
			         rows_at(rows, i)->line == stall->line;
		g_array_append_vals(rows->array, stall, !known);
	}
	return rows;
}

#define STALLS_VIEW                                                                                \
	.hints = { { ACTION_OPEN, "stack" }, { ACTION_ZOOM, "only this time" } },                      \
	.label = label_activity, .handle = view_handle_narrowing

const ViewType stalls_pane = {
	STALLS_VIEW,
	.columns = { { COLUMN_DURATION, 0 }, { COLUMN_START, 50 }, { COLUMN_NAME, 70 } },
	.label_heading = "Longest stalls",
	.if_empty = "No stalls.",
	.rows = stall_rows,
};

const ViewType top_stalls_pane = {
	STALLS_VIEW,
	.columns = { { COLUMN_DURATION, 0 }, { COLUMN_START, 50 }, { COLUMN_NAME, 110 } },
	.label_heading = "Longest stalls, one for each place",
	.is_excerpt = true,
	.if_empty = "",
	.without_time_order = NO_TIME_ORDER ", so stalls cannot be found.",
	.rows = top_stall_rows,
};

static Rows *stack_rows(View *view)
{
	return rows_stack(view_selection(view), view->subject.stack);
}

/* The innermost stack frame in the user's own code. */
static uint32_t stack_default_row(const View *view)
{
	for (uint32_t at = 0; at < list_length(&view->list); at++)
		if (rows_at(view->list.rows, at)->function == view->subject.function)
			return at;
	return 0;
}

static bool stack_handle(View *view, Action action)
{
	if (action == ACTION_ZOOM)
		model_narrow_to_row(view->model, &view->subject);
	return action == ACTION_ZOOM;
}

static char *stack_caption(const View *view)
{
	const Row *stall = &view->subject;
	g_autofree char *thread = cell_text(view_cells(view), stall, COLUMN_NAME);
	g_autofree char *doing = cell_text(view_cells(view), stall, COLUMN_ACTIVITY);
	GString *caption = g_string_new(NULL);

	text_append_time(caption, stall->total.amount);
	g_string_append_printf(caption, " from %.3f s, thread %s: %s", (double)stall->start_ns / 1e9,
	                       thread, doing);
	return g_string_free(caption, FALSE);
}

const ViewType stall_view = {
	.columns = { { COLUMN_MODULE, 100 }, { COLUMN_PLACE, 50 } },
	.label_heading = "Stack, innermost first",
	.hints = { { ACTION_OPEN, "source" }, { ACTION_ZOOM, "only this time" } },
	.rows = stack_rows,
	.label = label_function,
	.default_row = stack_default_row,
	.handle = stack_handle,
	.caption = stack_caption,
};
