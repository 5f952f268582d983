/* The Timeline view: a lane for each thread and charts of memory, above the stalls and the slow
 * calls. */
#include "analysis/lanes.h"
#include "analysis/spans.h"
#include "analysis/stalls.h"
#include "analysis/text.h"
#include "tui/axis.h"
#include "tui/memory_charts.h"
#include "tui/panes.h"
#include "tui/spans.h"
#include "tui/views.h"

#define IDLE_SHARE 0.005 /* of its time, at most, an idle thread wants a CPU */
#define IDLE_GROUP_KEY UINT64_MAX
#define CALLS_LANE_KEY (UINT64_C(1) << 32) /* with the thread's id */

enum { NAME_WIDTH = 15, NAME_SHARE = 6, NO_MARK = -1, STALL_SHARE = 3 };

typedef struct {
	bool idle_shown;
	Slicing slicing;
	Area chart;        /* the lanes, as last drawn */
	int memory_height; /* of the charts below them */
	double most;       /* the amount that fills a cell of a lane */
	uint32_t cursor;
	int64_t mark_ns; /* the other end of a range, or NO_MARK */
	bool dragging;
	Rows *calls; /* the slow ones that pass the filter */
} Timeline;

static bool *mark_stalled_threads(const View *view)
{
	const Rows *stalls = model_stalls(view->model);
	bool *stalled = g_new0(bool, view->model->profile->threads->len);

	for (uint32_t at = 0; at < stalls->array->len; at++)
		stalled[rows_at(stalls, at)->thread] = true;
	return stalled;
}

static bool is_calls_lane(const Row *row)
{
	return row->key >> 32 == CALLS_LANE_KEY >> 32;
}

/* A lane for a thread's slow calls, if it has any. `thread` may be NO_THREAD. */
static void add_calls_lane(Rows *rows, GHashTable *callers, uint32_t thread)
{
	Row lane = { .key = CALLS_LANE_KEY | thread, .kind = ROW_OTHER, .thread = thread };

	if (g_hash_table_contains(callers, GUINT_TO_POINTER(thread)))
		g_array_append_val(rows->array, lane);
}

/* Finds the slow calls anew, and returns the set of their threads. */
static GHashTable *find_slow_calls(View *view)
{
	Timeline *timeline = view->state;
	GHashTable *callers = g_hash_table_new(NULL, NULL);

	rows_free(timeline->calls);
	timeline->calls = rows_spans(view_selection(view), SPAN_CALL);
	for (uint32_t at = 0; at < timeline->calls->array->len; at++)
		g_hash_table_add(callers, GUINT_TO_POINTER(rows_at(timeline->calls, at)->thread));
	return callers;
}

/* In the order of their ids, so that lanes stay put during a recording. */
static Rows *lane_rows(View *view)
{
	const Timeline *timeline = view->state;
	Selection unlimited = *view_selection(view);
	unlimited.filter.min_count = 0;
	unlimited.filter.min_percent = 0;
	g_autoptr(Rows) threads = rows_threads(&unlimited);
	g_autoptr(Rows) idle = rows_new();
	g_autofree bool *stalled = mark_stalled_threads(view);
	g_autoptr(GHashTable) callers = find_slow_calls(view);
	Rows *rows = rows_new();

	rows_sort(threads, view_cells(view), (SortOrder){ COLUMN_TID, .reverse = true });
	for (uint32_t at = 0; at < threads->array->len; at++) {
		const Row *row = rows_at(threads, at);
		double busy_ns = row->state_ns[STATE_RUNNING] + row->state_ns[STATE_RUNNABLE];
		bool is_idle = !stalled[row->thread] &&
		               (!lanes_have_amounts(&unlimited) || cost_is_zero(row->total)) &&
		               !g_hash_table_contains(callers, GUINT_TO_POINTER(row->thread)) &&
		               busy_ns <= IDLE_SHARE * (busy_ns + row->state_ns[STATE_BLOCKED]);
		g_array_append_vals((is_idle ? idle : rows)->array, row, 1);
		add_calls_lane(rows, callers, row->thread);
	}
	add_calls_lane(rows, callers, NO_THREAD);
	bool folds = idle->array->len > 1;
	Row group = { .key = IDLE_GROUP_KEY,
		          .kind = ROW_OTHER,
		          .fold = timeline->idle_shown ? FOLD_OPEN : FOLD_CLOSED,
		          .thread_count = idle->array->len };
	g_array_append_vals(rows->array, &group, folds);
	for (uint32_t at = 0; at < idle->array->len && (!folds || timeline->idle_shown); at++) {
		rows_at(idle, at)->depth = folds;
		g_array_append_vals(rows->array, rows_at(idle, at), 1);
	}
	return rows;
}

static char *lane_label(const View *view, const Row *row, int width G_GNUC_UNUSED)
{
	if (is_calls_lane(row))
		return g_strdup(row->thread == NO_THREAD ? "other slow calls" : "        slow calls");
	if (row->kind != ROW_THREAD)
		return g_strdup_printf("%s %u idle threads", fold_mark(row->fold), row->thread_count);
	g_autofree char *name = cell_text(view_cells(view), row, COLUMN_NAME);

	return g_strdup_printf("%-7d %s", profile_thread(view->model->profile, row->thread)->tid, name);
}

/* The height is the part of its time there that the thread ran. */
static const char *slice_glyph(const Slice *slice)
{
	const double *ns = slice->state_ns;
	double whole_ns = ns[STATE_RUNNING] + ns[STATE_RUNNABLE] + ns[STATE_BLOCKED];

	if (ns[STATE_RUNNABLE] > MAX(ns[STATE_RUNNING], ns[STATE_BLOCKED]))
		return "~";
	if (ns[STATE_RUNNING] > 0)
		return draw_level(ns[STATE_RUNNING] / whole_ns);
	return whole_ns == 0 ? " " : draw_unicode() ? "·" : ".";
}

static const char *amount_glyph(const Slice *slice, double most)
{
	const double *ns = slice->state_ns;

	if (slice->amount > 0)
		return draw_level(slice->amount / most);
	return ns[STATE_RUNNING] + ns[STATE_RUNNABLE] + ns[STATE_BLOCKED] == 0 ? " "
	       : draw_unicode()                                                ? "·"
	                                                                       : ".";
}

static uint32_t mark_slice(const Timeline *timeline)
{
	return timeline->mark_ns == NO_MARK ? timeline->cursor
	                                    : slicing_find(timeline->slicing, timeline->mark_ns);
}

static bool is_marked(const Timeline *timeline, uint32_t slice)
{
	uint32_t mark = mark_slice(timeline);

	return slice >= MIN(mark, timeline->cursor) && slice <= MAX(mark, timeline->cursor);
}

static void draw_lane(const View *view, int y, const Slice *lane, const bool *stalled)
{
	const Timeline *timeline = view->state;
	bool has_amounts = lanes_have_amounts(view_selection(view));

	for (uint32_t i = 0; i < timeline->slicing.count; i++) {
		Style style = stalled[i]                            ? STYLE_HOT
		              : lane[i].state_ns[STATE_RUNNING] > 0 ? STYLE_RUNNING
		                                                    : STYLE_PLAIN;
		draw_text(y, timeline->chart.x + (int)i, 1,
		          is_marked(timeline, i) && !view->unfocused ? STYLE_SELECTED : style,
		          has_amounts  ? amount_glyph(&lane[i], timeline->most)
		          : stalled[i] ? "!"
		                       : slice_glyph(&lane[i]));
	}
}

static void draw_calls_lane(const View *view, int y, uint32_t thread)
{
	static const char *const glyphs[][2] = { { "=", "━" }, { "[", "┣" } };
	const Timeline *timeline = view->state;
	g_autofree const Row **calls = g_new0(const Row *, timeline->slicing.count);

	spans_cover(timeline->calls, thread, timeline->slicing, calls);
	for (uint32_t i = 0; i < timeline->slicing.count; i++)
		draw_text(y, timeline->chart.x + (int)i, 1,
		          is_marked(timeline, i) && !view->unfocused ? STYLE_SELECTED : STYLE_WARNING,
		          calls[i] ? glyphs[i == 0 || calls[i] != calls[i - 1]][draw_unicode()] : " ");
}

static void mark_stalls(bool *stalled, const Rows *stalls, uint32_t thread, Slicing slicing)
{
	for (uint32_t at = 0; at < stalls->array->len; at++)
		if (rows_at(stalls, at)->thread == thread)
			stalled[slicing_find(slicing, rows_at(stalls, at)->start_ns)] = true;
}

static void draw_lanes(const View *view, const Rows *stalls)
{
	Timeline *timeline = view->state;
	const List *list = &view->list;
	size_t count = MIN(list->page, list_length(list) - list->top), width = timeline->slicing.count;
	const Row *rows = rows_at(list->rows, list->top);
	g_autofree Slice *slices = g_new0(Slice, count * width);
	g_autofree Slice **lanes = g_new0(Slice *, view->model->profile->threads->len);

	for (size_t i = 0; i < count; i++)
		if (rows[i].kind == ROW_THREAD)
			lanes[rows[i].thread] = slices + i * width;
	lanes_fill(view_selection(view), timeline->slicing, lanes);
	timeline->most = 0;
	for (size_t i = 0; i < count * width; i++)
		timeline->most = MAX(timeline->most, slices[i].amount);
	for (size_t i = 0; i < count; i++) {
		g_autofree bool *stalled = g_new0(bool, width);
		mark_stalls(stalled, stalls, rows[i].thread, timeline->slicing);
		if (rows[i].kind == ROW_THREAD)
			draw_lane(view, timeline->chart.y + (int)i, slices + i * width, stalled);
		else if (is_calls_lane(&rows[i]))
			draw_calls_lane(view, timeline->chart.y + (int)i, rows[i].thread);
	}
}

static void lanes_draw(View *view, Area area)
{
	Timeline *timeline = view->state;
	g_autoptr(Rows) stalls = rows_stalls(view_selection(view), model_stalls(view->model));
	Area memory = area;

	area = area_take_top(&memory, area.height - timeline->memory_height);
	Area names =
	    area_take_left(&area, text_width("> 1234567 ") + MIN(NAME_WIDTH, area.width / NAME_SHARE));

	view_draw_list(view, names);
	area_take_left(&area, 1);
	area_take_top(&area, view->list.body.y - area.y);
	timeline->chart = area;
	timeline->slicing = slicing_of(view_selection(view), (uint32_t)area.width);
	timeline->cursor = MIN(timeline->cursor, timeline->slicing.count - 1);
	if (area.width == 0)
		return;
	if (area.y > names.y)
		axis_draw(timeline->slicing, (Area){ area.x, area.y - 1, area.width, 1 });
	draw_lanes(view, stalls);
	memory_charts_draw(view_selection(view), timeline->slicing, timeline->cursor, memory);
}

static void end_range(View *view)
{
	Timeline *timeline = view->state;
	uint32_t mark = mark_slice(timeline);

	model_narrow(view->model, axis_round(timeline->slicing, MIN(mark, timeline->cursor)),
	             axis_round(timeline->slicing, MAX(mark, timeline->cursor) + 1));
	timeline->mark_ns = NO_MARK;
	timeline->cursor = 0;
}

/* The mark is a time, since a recording goes on stretching the slices. */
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

static bool lanes_handle(View *view, Request request)
{
	static const int steps[REQUEST_COUNT] = { [REQUEST_LEFT] = -1,
		                                      [REQUEST_RIGHT] = 1,
		                                      [REQUEST_FAR_LEFT] = -TICK_SPACING / 2,
		                                      [REQUEST_FAR_RIGHT] = TICK_SPACING / 2 };
	Timeline *timeline = view->state;
	const Row *row = list_selected(&view->list);
	bool marking = timeline->mark_ns != NO_MARK;
	bool picks = request == REQUEST_TOGGLE || request == REQUEST_OPEN;

	if (!row)
		return false;
	if (steps[request]) {
		move_cursor(timeline, (int64_t)timeline->cursor + steps[request]);
	} else if (request == REQUEST_ZOOM || (marking && picks)) {
		end_range(view);
	} else if (marking && request == REQUEST_BACK) {
		timeline->mark_ns = NO_MARK;
	} else if (picks && row->fold != FOLD_NONE) {
		timeline->idle_shown = !timeline->idle_shown;
		view->list.chosen = view->outdated = true;
	} else if (request == REQUEST_TOGGLE) {
		begin_range(timeline);
	} else {
		return false;
	}
	return true;
}

/* A click moves the cursor; a drag picks a range. */
static bool lanes_point(View *view, Mouse mouse)
{
	Timeline *timeline = view->state;
	int64_t slice = mouse.x - timeline->chart.x;

	if (mouse.action == MOUSE_PRESS && area_contains(timeline->chart, mouse.x, mouse.y)) {
		move_cursor(timeline, slice);
		list_choose(&view->list, (int64_t)view->list.top + mouse.y - timeline->chart.y);
		timeline->dragging = true;
		return true;
	}
	if (mouse.action == MOUSE_RELEASE && timeline->dragging && slice != timeline->cursor) {
		begin_range(timeline);
		move_cursor(timeline, slice);
		end_range(view);
	}
	timeline->dragging = false;
	return false;
}

/* What the selected thread mostly did at the cursor. */
static bool find_moment(const View *view, Row *moment)
{
	const Timeline *timeline = view->state;
	const Row *row = list_selected(&view->list);
	const ProfileSample *sample = row && row->kind == ROW_THREAD
	                                  ? lanes_sample_at(view_selection(view), timeline->slicing,
	                                                    row->thread, timeline->cursor)
	                                  : NULL;

	if (sample)
		*moment = row_of_sample(view_selection(view), sample);
	return sample;
}

/* Likewise, where most of its amount was; the row's total is all of that amount. */
static bool find_amount(const View *view, Row *place)
{
	const Timeline *timeline = view->state;
	const Selection *selection = view_selection(view);
	const Row *row = list_selected(&view->list);

	if (!row || row->kind != ROW_THREAD || !lanes_have_amounts(selection))
		return false;
	Weight weight = lanes_weight_at(selection, timeline->slicing, row->thread, timeline->cursor);

	if (weight.stack == STACK_EMPTY)
		return false;
	*place =
	    row_of_sample(selection, &(ProfileSample){ .thread = row->thread, .stack = weight.stack });
	place->total = weight.cost;
	return true;
}

/* The longest slow call at the cursor, if a lane of them is selected; else NULL. */
static const Row *find_call(const View *view)
{
	const Timeline *timeline = view->state;
	const Row *row = list_selected(&view->list);
	g_autofree const Row **calls = g_new0(const Row *, timeline->slicing.count);

	if (row && is_calls_lane(row))
		spans_cover(timeline->calls, row->thread, timeline->slicing, calls);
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

static View *lanes_open(const View *view)
{
	const Row *call = find_call(view);
	Row moment;

	if (call)
		return span_view_new(view->model, call);
	if (find_amount(view, &moment))
		return function_view_new(view->model, row_place(&moment));
	return find_moment(view, &moment) ? stall_view_new(view->model, &moment) : NULL;
}

static char *lanes_describe(const View *view)
{
	const Timeline *timeline = view->state;
	uint32_t mark = mark_slice(timeline);
	g_autofree char *from = axis_format(timeline->slicing, MIN(mark, timeline->cursor));
	g_autofree char *to = axis_format(timeline->slicing, MAX(mark, timeline->cursor) + 1);
	const Row *call = find_call(view);
	Row moment;

	if (timeline->mark_ns != NO_MARK)
		return g_strdup_printf("%s to %s: Space shows only this range, Esc cancels", from, to);
	if (call)
		return describe_call(view, call);
	if (find_amount(view, &moment))
		return describe_amount(view, &moment, from);
	if (!find_moment(view, &moment))
		return g_strdup(from);
	g_autofree char *doing = cell_text(view_cells(view), &moment, COLUMN_ACTIVITY);
	g_autofree char *stack = cell_text(view_cells(view), &moment, COLUMN_SHORT_STACK);
	return g_strdup_printf("%s: %s in %s", from, doing, stack);
}

static char *lanes_caption(const View *view)
{
	bool has_calls = ((const Timeline *)view->state)->calls->array->len > 0;

	if (lanes_have_amounts(view_selection(view)))
		return g_strdup_printf("%s %s, on one scale for the threads shown   %s none",
		                       draw_unicode() ? "▂▅█" : "-+#", metric_name(view_metric(view)),
		                       draw_unicode() ? "·" : ".");
	return g_strdup_printf("%s running   ~ waiting for a CPU   %s blocked   ! stall%s",
	                       draw_unicode() ? "▂▅█" : "-+#", draw_unicode() ? "·" : ".",
	                       !has_calls       ? ""
	                       : draw_unicode() ? "   ┣━ slow call"
	                                        : "   [= slow call");
}

static void lanes_free(void *state)
{
	rows_free(((Timeline *)state)->calls);
	g_free(state);
}

static const ViewType lanes_type = {
	.label_heading = "Thread",
	.hints = { { REQUEST_TOGGLE, "range" },
	           { REQUEST_OPEN, "stack" },
	           { REQUEST_FAR_RIGHT, "far" } },
	.rows = lane_rows,
	.label = lane_label,
	.handle = lanes_handle,
	.point = lanes_point,
	.open = lanes_open,
	.caption = lanes_caption,
	.describe = lanes_describe,
	.draw = lanes_draw,
	.free_state = lanes_free,
};

static void timeline_arrange(View *view, Area area)
{
	int lists =
	    pane_height(pane_at(view, 1), area.width) + pane_height(pane_at(view, 2), area.width);
	Timeline *timeline = pane_at(view, 0)->state;

	timeline->memory_height = memory_charts_height(view->model->profile, area.height);
	int lanes = pane_height(pane_at(view, 0), area.width) + timeline->memory_height;

	lists = MIN(lists, area.height / STALL_SHARE + 1);
	pane_at(view, 0)->area = area_take_top(&area, MIN(lanes, area.height - lists));
	area_take_top(&area, area.height > lists);
	panes_stack(view, area, 1, 2);
}

static const ViewType timeline_type = {
	.name = "Timeline",
	.hints = { { REQUEST_NEXT_PANE, "lanes/stalls" } },
	.arrange = timeline_arrange,
};

static Rows *no_rows(View *view G_GNUC_UNUSED)
{
	return rows_new();
}

static const ViewType merged_timeline_type = {
	.name = "Timeline",
	.if_empty = NO_TIME_ORDER ". Open one of its recordings for the timeline and the stalls, or "
	                          "press t for each thread's totals.",
	.rows = no_rows,
	.label = lane_label,
};

View *timeline_view_new(Model *model)
{
	if (model->profile->counters.merged)
		return view_new(&merged_timeline_type, model, NULL);
	Timeline *timeline = g_new(Timeline, 1);

	*timeline = (Timeline){ .slicing = { .to_ns = 1, .count = 1 }, .mark_ns = NO_MARK };
	return panes_new(&timeline_type, model, view_new(&lanes_type, model, timeline),
	                 stalls_pane_new(model), slow_calls_pane_new(model), NULL);
}
