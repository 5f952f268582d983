/* The Timeline tab: a lane for each thread and charts of memory, above the stalls, the slow
 * calls and the pauses for garbage collection. */
#include "profile/contents.h"
#include "table/spans.h"
#include "table/stalls.h"
#include "text/text.h"
#include "tui/model/row_place.h"
#include "tui/views/timeline_gc.h"
#include "tui/views/timeline_lanes.h"
#include "tui/views/views.h"
#include "tui/widgets/axis.h"
#include "tui/widgets/labels.h"
#include "tui/widgets/memory_charts.h"
#include "tui/widgets/panes.h"

enum { PANE_LANES, PANE_STALLS, PANE_CALLS, PANE_GC };
enum { STALL_SHARE = 3, SLOW_CALLS_MOST = 1000 };

static void end_range(View *view)
{
	Timeline *timeline = view->state;
	uint32_t mark = timeline_mark_slice(timeline);

	model_narrow_time(view->model, axis_round(timeline->slicing, MIN(mark, timeline->cursor)),
	                  axis_round(timeline->slicing, MAX(mark, timeline->cursor) + 1));
	timeline->mark_ns = NO_MARK;
	timeline->cursor = 0;
}

/* The mark is kept as a time, because the slices grow longer as a recording goes on. */
static void begin_range(Timeline *timeline)
{
	timeline->mark_ns = (slicing_start(timeline->slicing, timeline->cursor) +
	                     slicing_start(timeline->slicing, timeline->cursor + 1)) /
	                    2;
}

static void move_cursor(Timeline *timeline, int64_t slice)
{
	timeline->cursor = (uint32_t)CLAMP(slice, 0, (int64_t)timeline->slicing.count - 1);
}

static bool lanes_handle(View *view, Action action)
{
	static const int steps[ACTION_COUNT] = { [ACTION_LEFT] = -1,
		                                     [ACTION_RIGHT] = 1,
		                                     [ACTION_FAR_LEFT] = -TICK_SPACING / 2,
		                                     [ACTION_FAR_RIGHT] = TICK_SPACING / 2 };
	Timeline *timeline = view->state;
	const Row *row = list_selected(&view->list);
	bool marking = timeline->mark_ns != NO_MARK;
	bool picks = action == ACTION_TOGGLE || action == ACTION_OPEN;

	if (!row)
		return false;
	if (steps[action]) {
		move_cursor(timeline, (int64_t)timeline->cursor + steps[action]);
	} else if (action == ACTION_ZOOM || (marking && picks)) {
		end_range(view);
	} else if (marking && action == ACTION_BACK) {
		timeline->mark_ns = NO_MARK;
	} else if (picks && row->fold != FOLD_NONE) {
		timeline->idle_shown = !timeline->idle_shown;
		view->list.chosen = view->outdated = true;
	} else if (action == ACTION_TOGGLE) {
		begin_range(timeline);
	} else {
		return false;
	}
	return true;
}

/* A click moves the cursor; a drag picks a range. */
static bool lanes_handle_mouse(View *view, MouseEvent mouse)
{
	Timeline *timeline = view->state;
	int64_t slice = mouse.x - timeline->chart.x;

	if (mouse.kind == MOUSE_PRESS && rect_contains(timeline->chart, mouse.x, mouse.y)) {
		move_cursor(timeline, slice);
		list_choose(&view->list, (int64_t)view->list.top + mouse.y - timeline->chart.y);
		timeline->dragging = true;
		return true;
	}
	if (mouse.kind == MOUSE_RELEASE && timeline->dragging && slice != timeline->cursor) {
		begin_range(timeline);
		move_cursor(timeline, slice);
		end_range(view);
	}
	timeline->dragging = false;
	return false;
}

/* What the selected thread mostly did at the cursor. */
static bool find_sample(const View *view, Row *at_cursor)
{
	const Timeline *timeline = view->state;
	const Row *row = list_selected(&view->list);
	const ProfileSample *sample = row && row->kind == ROW_THREAD
	                                  ? lanes_sample_at(view_selection(view), timeline->slicing,
	                                                    row->thread, timeline->cursor)
	                                  : NULL;

	if (sample)
		*at_cursor = row_of_sample(view_selection(view), sample);
	return sample;
}

/* Where the selected thread had most of its allocations or events at the cursor. The total of
 * `place` is the amount of the whole slice. */
static bool find_amount(const View *view, Row *place)
{
	const Timeline *timeline = view->state;
	const Selection *selection = view_selection(view);
	const Row *row = list_selected(&view->list);

	if (!row || row->kind != ROW_THREAD || !lanes_have_amounts(selection))
		return false;
	StackAmount weight =
	    lanes_amount_at(selection, timeline->slicing, row->thread, timeline->cursor);

	if (weight.stack == STACK_EMPTY)
		return false;
	*place =
	    row_of_sample(selection, &(ProfileSample){ .thread = row->thread, .stack = weight.stack });
	place->total = weight.cost;
	return true;
}

/* The longest slow call at the cursor, if a lane of slow calls is selected; else NULL. */
static const Row *find_call(const View *view)
{
	const Timeline *timeline = view->state;
	const Row *row = list_selected(&view->list);

	if (!row || !lane_is_of_calls(row))
		return NULL;
	g_autofree const Row **calls = timeline_calls_by_slice(timeline, row->thread);
	return calls[timeline->cursor];
}

static char *describe_call(const View *view, const Row *call)
{
	g_autofree char *name = cell_text(view_cells(view), call, COLUMN_PROBED);
	g_autofree char *length = text_time(call->total.amount);

	return g_strdup_printf("%s from %.3f s: %s", length, (double)call->start_ns / 1e9, name);
}

static char *describe_amount(const View *view, const Row *place, const char *time)
{
	const Selection *selection = view_selection(view);
	g_autofree char *amount = metric_format(selection->filter.metric, place->total.amount);
	g_autofree char *stack = cell_text(view_cells(view), place, COLUMN_SHORT_STACK);

	return g_strdup_printf("%s: %s%s, most in %s", time, selection->exact ? "" : "~", amount,
	                       stack);
}

static char *describe_gc(const View *view, uint32_t process, const char *time)
{
	const Timeline *timeline = view->state;
	g_autofree char *pauses =
	    gc_lane_describe(view->model->profile, process, timeline->slicing, timeline->cursor);

	return g_strdup_printf("%s: %s", time, pauses);
}

static Link lanes_link(const View *view, const Row *selected G_GNUC_UNUSED)
{
	const Row *call = find_call(view);
	Row at_cursor;

	if (call)
		return (Link){ .row = *call };
	if (find_amount(view, &at_cursor))
		return (Link){ .row = row_as_line(&at_cursor) };
	return find_sample(view, &at_cursor) ? (Link){ .row = at_cursor } : NO_LINK;
}

static char *lanes_describe(const View *view)
{
	const Timeline *timeline = view->state;
	uint32_t mark = timeline_mark_slice(timeline);
	g_autofree char *from = axis_format(timeline->slicing, MIN(mark, timeline->cursor));
	g_autofree char *to = axis_format(timeline->slicing, MAX(mark, timeline->cursor) + 1);
	const Row *row = list_selected(&view->list), *call = find_call(view);
	Row at_cursor;

	if (timeline->mark_ns != NO_MARK)
		return g_strdup_printf("%s to %s: Space shows only this range, Esc cancels", from, to);
	if (call)
		return describe_call(view, call);
	if (row && lane_is_of_gc(row))
		return describe_gc(view, row->process, from);
	if (find_amount(view, &at_cursor))
		return describe_amount(view, &at_cursor, from);
	if (!find_sample(view, &at_cursor))
		return g_strdup(from);
	g_autofree char *activity = label_activity(view, &at_cursor, WHOLE_LABEL);
	return g_strdup_printf("%s: %s", from, activity);
}

static void *lanes_state_new(const View *view G_GNUC_UNUSED)
{
	Timeline timeline = { .slicing = { .to_ns = 1, .count = 1 }, .mark_ns = NO_MARK };

	return g_memdup2(&timeline, sizeof timeline);
}

static void lanes_state_free(void *state)
{
	rows_free(((Timeline *)state)->calls);
	g_free(state);
}

static const ViewType lanes_pane = {
	.label_heading = "Thread",
	.hints = { { ACTION_TOGGLE, "range" }, { ACTION_OPEN, "stack" }, { ACTION_FAR_RIGHT, "far" } },
	.rows = timeline_rows,
	.label = timeline_label,
	.handle = lanes_handle,
	.handle_mouse = lanes_handle_mouse,
	.link = lanes_link,
	.caption = timeline_caption,
	.describe = lanes_describe,
	.draw = timeline_draw,
	.new_state = lanes_state_new,
	.free_state = lanes_state_free,
};

static Rows *slow_call_rows(View *view)
{
	const Selection *selection = view_selection(view);

	return spans_explain(spans_keep_longest(rows_spans(selection, SPAN_CALL), SLOW_CALLS_MOST),
	                     selection);
}

static const ViewType slow_calls_pane = {
	.columns = { { COLUMN_SPAN_LENGTH, 0 }, { COLUMN_START, 50 }, { COLUMN_NAME, 70 } },
	.label_heading = "Slowest timed calls",
	.label_column = COLUMN_PROBED,
	.if_empty = "",
	.hints = { { ACTION_OPEN, "its tree" }, { ACTION_ZOOM, "only this time" } },
	.rows = slow_call_rows,
	.label = label_cell,
	.handle = view_handle_narrowing,
};

static void timeline_arrange(View *view, Rect area)
{
	int lists = pane_height(view->panes[PANE_STALLS], area.width) +
	            pane_height(view->panes[PANE_CALLS], area.width) +
	            pane_height(view->panes[PANE_GC], area.width);
	Timeline *timeline = view->panes[PANE_LANES]->state;

	timeline->memory_height = memory_charts_height(view->model->profile, area.height);
	int lanes = pane_height(view->panes[PANE_LANES], area.width) + timeline->memory_height;

	lists = MIN(lists, area.height / STALL_SHARE + 1);
	view->panes[PANE_LANES]->area = rect_take_top(&area, MIN(lanes, area.height - lists));
	rect_take_top(&area, area.height > lists);
	panes_stack(view, area, PANE_STALLS, 3);
}

const ViewType timeline_view = {
	.without_time_order = NO_TIME_ORDER ". Open one of its recordings for the timeline and the "
	                                    "stalls, or press t for each thread's totals.",
	.hints = { { ACTION_NEXT_PANE, "lanes/stalls" } },
	.panes = { &lanes_pane, &stalls_pane, &slow_calls_pane, &gc_pauses_pane },
	.arrange = timeline_arrange,
};
