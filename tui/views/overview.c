/* The Overview tab: how the time divides and how good the data is, then the top of four lists. */
#include "table/listing/file_lines.h"
#include "table/rows.h"
#include "text/text.h"
#include "tui/views/views.h"
#include "tui/widgets/labels.h"
#include "tui/widgets/panes.h"

enum { PANE_STATUS, PANE_FUNCTIONS, PANE_LINES, PANE_WAITS, PANE_STALLS };
enum { STATUS_STATES, STATUS_RECORDING, STATUS_QUALITY, STATUS_WARNINGS };
enum { TWO_COLUMNS_MIN_WIDTH = 160, BAR_WIDTH_MOST = 30, BAR_WIDTH_LEAST = 5, STATUS_LINES = 5 };

/* Each plus an index. */
#define FIGURE_KEY (UINT64_C(1) << 32)
#define FINDING_KEY (UINT64_C(2) << 32)

static Rows *status_rows(View *view)
{
	const Summary *summary = view_analysis(view)->summary;
	Rows *rows = rows_new();

	rows_append(rows, (Row){ .key = STATUS_STATES, .kind = ROW_OTHER });
	for (uint32_t i = 0; i < summary->findings->len; i++)
		rows_append(rows, (Row){ .key = FINDING_KEY + i, .kind = ROW_OTHER });
	for (uint32_t key = STATUS_RECORDING; key < STATUS_WARNINGS + summary->warnings->len; key++)
		rows_append(rows, (Row){ .key = key, .kind = ROW_OTHER });
	for (uint32_t i = 0; i < summary->figures->len; i++)
		rows_append(rows, (Row){ .key = FIGURE_KEY + i, .kind = ROW_OTHER });
	return rows;
}

/* How the time of all threads together divides among the states. */
static char *describe_states(const Selection *selection, int width)
{
	static const char *const words[STATE_COUNT] = { "Running", "runnable", "blocked" };
	GString *text = g_string_new(NULL);
	Cost whole = { 0 };

	for (size_t state = 0; state < STATE_COUNT; state++)
		cost_add(&whole, selection->states[state]);
	for (size_t state = 0; state < STATE_COUNT; state++) {
		g_string_append_printf(text, "%s%s %.0f%% (", state ? ", " : "", words[state],
		                       cost_percent(selection->states[state], whole));
		text_append_time(text, selection->states[state].amount);
		g_string_append_c(text, ')');
	}
	int room = MIN(width - text_width(text->str) - text_width(" []"), BAR_WIDTH_MOST);
	g_autofree char *bar =
	    draw_bar(cost_percent(selection->states[STATE_RUNNING], whole) / 100, room);
	if (room >= BAR_WIDTH_LEAST)
		g_string_append_printf(text, " [%s]", bar);
	return g_string_free(text, FALSE);
}

static char *status_label(const View *view, const Row *row, int width)
{
	const Summary *summary = view_analysis(view)->summary;

	if (row->key == STATUS_STATES)
		return describe_states(view_selection(view), width);
	if (row->key >= FINDING_KEY)
		return g_strdup(findings_at(summary->findings, (uint32_t)(row->key - FINDING_KEY))->text);
	if (row->key >= FIGURE_KEY)
		return g_strdup(summary->figures->pdata[row->key - FIGURE_KEY]);
	if (row->key < STATUS_WARNINGS)
		return g_strdup(row->key == STATUS_RECORDING ? summary->headline : summary->quality);
	return g_strconcat("Note: ", summary->warnings->pdata[row->key - STATUS_WARNINGS], NULL);
}

static Style status_style(const Row *row)
{
	if (row->key >= FINDING_KEY)
		return STYLE_STRONG;
	return row->key >= STATUS_WARNINGS && row->key < FIGURE_KEY ? STYLE_WARNING : STYLE_PLAIN;
}

static Link status_link(const View *view G_GNUC_UNUSED, const Row *row)
{
	return (Link){ *row, row->key == STATUS_STATES ? &threads_view : &quality_view };
}

static const ViewType status_pane = {
	.hints = { { ACTION_OPEN, "detail" } },
	.rows = status_rows,
	.label = status_label,
	.label_style = status_style,
	.link = status_link,
};

static Rows *function_rows(View *view)
{
	Rows *rows = rows_flat(view_selection(view));
	uint32_t count = 0;

	while (count < rows->array->len && !cost_is_zero(rows_at(rows, count)->self))
		count++;
	g_array_set_size(rows->array, count);
	return rows;
}

static const ViewType functions_pane = {
	.columns = { { COLUMN_SELF_PCT, 0 }, { COLUMN_SELF, 50 }, { COLUMN_MODULE, 110 } },
	.label_heading = "Hottest functions",
	.is_excerpt = true,
	.hints = { { ACTION_OPEN, "detail" } },
	.rows = function_rows,
	.label = label_function,
};

static Rows *line_rows(View *view)
{
	file_lines_free(view->state);
	view->state = file_lines_new(view->model->profile);
	return rows_own_lines(view_selection(view), EXCERPT_ROWS_MOST);
}

static char *line_label(const View *view, const Row *row, int width)
{
	g_autofree char *label = label_line(view, row, width);
	g_autofree char *text = file_lines_show(view->state, row->file, row->line);

	return g_strconcat(label, text ? ":  " : "", text ? g_strstrip(text) : "", NULL);
}

static const ViewType lines_pane = {
	.columns = { { COLUMN_SELF_PCT, 0 }, { COLUMN_SELF, 50 } },
	.label_heading = "Hottest lines of your code, with their library calls",
	.is_excerpt = true,
	.if_empty = "",
	.hints = { { ACTION_OPEN, "source" }, { ACTION_EDIT, "edit" } },
	.rows = line_rows,
	.label = line_label,
	.free_state = (GDestroyNotify)file_lines_free,
};

static void overview_arrange(View *view, Rect area)
{
	View *status = view->panes[PANE_STATUS];
	int height = MIN(pane_height(status, area.width),
	                 MAX(area.height / 3, MIN(STATUS_LINES, area.height / 4)));

	status->area = rect_take_top(&area, height);
	rect_take_top(&area, area.height > 4 * STATUS_LINES);
	if (area.width < TWO_COLUMNS_MIN_WIDTH) {
		panes_stack(view, area, PANE_FUNCTIONS, 4);
		return;
	}
	panes_stack(view, rect_take_left(&area, area.width / 2 - 1), PANE_FUNCTIONS, 2);
	rect_take_left(&area, 2);
	panes_stack(view, area, PANE_WAITS, 2);
}

const ViewType overview_view = {
	.has_summary = true,
	.hints = { { ACTION_NEXT_PANE, "next list" }, { ACTION_NEXT_VIEW, "view" } },
	.panes = { &status_pane, &functions_pane, &lines_pane, &top_waits_pane, &top_stalls_pane },
	.default_pane = PANE_FUNCTIONS,
	.arrange = overview_arrange,
};
