#include "tui/views/timeline_lanes.h"

#include "table/spans.h"
#include "table/stalls.h"
#include "text/text.h"
#include "tui/views/timeline_gc.h"
#include "tui/widgets/axis.h"
#include "tui/widgets/labels.h"
#include "tui/widgets/memory_charts.h"

#define IDLE_SHARE 0.005 /* an idle thread wants a CPU for at most this share of its time */
#define IDLE_GROUP_KEY UINT64_MAX
#define CALLS_LANE_KEY (UINT64_C(1) << 32) /* plus the thread's id */
#define GC_LANE_KEY (UINT64_C(2) << 32)    /* plus the process's id */

enum { NAME_WIDTH = 15, NAME_SHARE = 6 };

static bool *mark_stalled_threads(const View *view)
{
	const Rows *stalls = model_stalls(view->model);
	bool *stalled = g_new0(bool, view->model->profile->threads->len);

	for (uint32_t at = 0; at < stalls->array->len; at++)
		stalled[rows_at(stalls, at)->thread] = true;
	return stalled;
}

bool lane_is_of_calls(const Row *row)
{
	return row->key >> 32 == CALLS_LANE_KEY >> 32;
}

bool lane_is_of_gc(const Row *row)
{
	return row->key >> 32 == GC_LANE_KEY >> 32;
}

/* A lane for a process's collections, if it is marked in `unplaced`. */
static void add_gc_lane(Rows *rows, bool *unplaced, uint32_t process)
{
	if (unplaced[process])
		rows_append(rows, (Row){ GC_LANE_KEY | process, .kind = ROW_OTHER, .process = process });
	unplaced[process] = false;
}

/* A lane for a thread's slow calls, if it has any. `thread` may be NO_THREAD. */
static void add_calls_lane(Rows *rows, GHashTable *callers, uint32_t thread)
{
	Row lane = { .key = CALLS_LANE_KEY | thread, .kind = ROW_OTHER, .thread = thread };

	if (g_hash_table_contains(callers, GUINT_TO_POINTER(thread)))
		rows_append(rows, lane);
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

/* Threads are in the order of their tids, so that lanes stay put during a recording. */
Rows *timeline_rows(View *view)
{
	const Timeline *timeline = view->state;
	Selection unlimited = *view_selection(view);
	unlimited.filter.min_count = 0;
	unlimited.filter.min_percent = 0;
	g_autoptr(Rows) threads = rows_threads(&unlimited);
	g_autoptr(Rows) idle = rows_new();
	g_autofree bool *stalled = mark_stalled_threads(view);
	g_autoptr(GHashTable) callers = find_slow_calls(view);
	g_autofree bool *collects = gc_lane_mark_processes(&unlimited);
	Rows *rows = rows_new();

	rows_sort(threads, view_cells(view), (SortOrder){ COLUMN_TID, .reverse = true });
	for (uint32_t at = 0; at < threads->array->len; at++) {
		const Row *row = rows_at(threads, at);
		double busy_ns = row->state_ns[STATE_RUNNING] + row->state_ns[STATE_RUNNABLE];
		uint32_t process = profile_thread(unlimited.profile, row->thread)->process;
		bool is_idle = !stalled[row->thread] && !collects[process] &&
		               (!lanes_have_amounts(&unlimited) || cost_is_zero(row->total)) &&
		               !g_hash_table_contains(callers, GUINT_TO_POINTER(row->thread)) &&
		               busy_ns <= IDLE_SHARE * (busy_ns + row->state_ns[STATE_BLOCKED]);
		g_array_append_vals((is_idle ? idle : rows)->array, row, 1);
		add_calls_lane(rows, callers, row->thread);
		add_gc_lane(rows, collects, process);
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
		rows_append(rows, *rows_at(idle, at));
	}
	return rows;
}

char *timeline_label(const View *view, const Row *row, int width G_GNUC_UNUSED)
{
	if (lane_is_of_calls(row))
		return g_strdup(row->thread == NO_THREAD ? "other slow calls" : "        slow calls");
	if (lane_is_of_gc(row))
		return g_strdup("        GC pauses");
	if (row->kind != ROW_THREAD)
		return g_strdup_printf("%s %u idle threads", label_fold_mark(row->fold), row->thread_count);
	g_autofree char *name = cell_text(view_cells(view), row, COLUMN_NAME);

	return g_strdup_printf("%-7d %s", profile_thread(view->model->profile, row->thread)->tid, name);
}

static double slice_ns(const Slice *slice)
{
	const double *ns = slice->state_ns;

	return ns[STATE_RUNNING] + ns[STATE_RUNNABLE] + ns[STATE_BLOCKED];
}

static const char *idle_glyph(const Slice *slice)
{
	return slice_ns(slice) == 0 ? " " : draw_unicode() ? "·" : ".";
}

/* The height is the share of the slice for which the thread ran. */
static const char *slice_glyph(const Slice *slice)
{
	const double *ns = slice->state_ns;

	if (ns[STATE_RUNNABLE] > MAX(ns[STATE_RUNNING], ns[STATE_BLOCKED]))
		return "~";
	return ns[STATE_RUNNING] > 0 ? draw_level(ns[STATE_RUNNING] / slice_ns(slice))
	                             : idle_glyph(slice);
}

static const char *amount_glyph(const Slice *slice, double most)
{
	return slice->amount > 0 ? draw_level(slice->amount / most) : idle_glyph(slice);
}

uint32_t timeline_mark_slice(const Timeline *timeline)
{
	return timeline->mark_ns == NO_MARK ? timeline->cursor
	                                    : slicing_find(timeline->slicing, timeline->mark_ns);
}

static bool is_marked(const Timeline *timeline, uint32_t slice)
{
	uint32_t mark = timeline_mark_slice(timeline);

	return slice >= MIN(mark, timeline->cursor) && slice <= MAX(mark, timeline->cursor);
}

/* A slice in a small gap between samples looks as if the sample before it went on. */
static Slice as_shown(Slice slice)
{
	if (slice.stand_in)
		slice.state_ns[slice.stand_in->state] = 1;
	return slice;
}

static void draw_lane(const View *view, int y, const Slice *lane, const bool *stalled)
{
	const Timeline *timeline = view->state;
	bool has_amounts = lanes_have_amounts(view_selection(view));

	for (uint32_t i = 0; i < timeline->slicing.count; i++) {
		Slice slice = as_shown(lane[i]);
		Style style = stalled[i]                          ? STYLE_HOT
		              : slice.state_ns[STATE_RUNNING] > 0 ? STYLE_RUNNING
		                                                  : STYLE_PLAIN;
		draw_text(y, timeline->chart.x + (int)i, 1,
		          is_marked(timeline, i) && !view->unfocused ? STYLE_SELECTED : style,
		          has_amounts  ? amount_glyph(&slice, timeline->most)
		          : stalled[i] ? "!"
		                       : slice_glyph(&slice));
	}
}

const Row **timeline_calls_by_slice(const Timeline *timeline, uint32_t thread)
{
	Slicing slicing = timeline->slicing;
	const Row **longest = g_new0(const Row *, slicing.count);

	for (uint32_t at = 0; at < timeline->calls->array->len; at++) {
		const Row *call = rows_at(timeline->calls, at);
		if (call->thread != thread)
			continue;
		uint32_t last =
		    slicing_find(slicing, call->start_ns + MAX((int64_t)call->total.amount - 1, 0));

		for (uint32_t slice = slicing_find(slicing, call->start_ns); slice <= last; slice++)
			if (!longest[slice] || longest[slice]->total.amount < call->total.amount)
				longest[slice] = call;
	}
	return longest;
}

static void draw_calls_lane(const View *view, int y, uint32_t thread)
{
	static const char *const glyphs[][2] = { { "=", "━" }, { "[", "┣" } };
	const Timeline *timeline = view->state;
	g_autofree const Row **calls = timeline_calls_by_slice(timeline, thread);

	for (uint32_t i = 0; i < timeline->slicing.count; i++)
		draw_text(y, timeline->chart.x + (int)i, 1,
		          is_marked(timeline, i) && !view->unfocused ? STYLE_SELECTED : STYLE_WARNING,
		          calls[i] ? glyphs[i == 0 || calls[i] != calls[i - 1]][draw_unicode()] : " ");
}

static void draw_gc_lane(const View *view, int y, uint32_t process)
{
	const Timeline *timeline = view->state;
	g_autofree double *shares = gc_lane_fill(view->model->profile, process, timeline->slicing);

	for (uint32_t i = 0; i < timeline->slicing.count; i++)
		draw_text(y, timeline->chart.x + (int)i, 1,
		          is_marked(timeline, i) && !view->unfocused ? STYLE_SELECTED : STYLE_WARNING,
		          shares[i] > 0 ? draw_level(shares[i]) : " ");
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
		else if (lane_is_of_calls(&rows[i]))
			draw_calls_lane(view, timeline->chart.y + (int)i, rows[i].thread);
		else if (lane_is_of_gc(&rows[i]))
			draw_gc_lane(view, timeline->chart.y + (int)i, rows[i].process);
	}
}

void timeline_draw(View *view, Rect area)
{
	Timeline *timeline = view->state;
	g_autoptr(Rows) stalls = rows_stalls(view_selection(view), model_stalls(view->model));
	Rect memory = area;

	area = rect_take_top(&memory, area.height - timeline->memory_height);
	Rect names =
	    rect_take_left(&area, text_width("> 1234567 ") + MIN(NAME_WIDTH, area.width / NAME_SHARE));

	view_draw_list(view, names);
	rect_take_left(&area, 1);
	rect_take_top(&area, view->list.body.y - area.y);
	timeline->chart = area;
	timeline->slicing = slicing_of(view_selection(view), (uint32_t)area.width);
	timeline->cursor = MIN(timeline->cursor, timeline->slicing.count - 1);
	if (area.width == 0)
		return;
	if (area.y > names.y)
		axis_draw(timeline->slicing, (Rect){ area.x, area.y - 1, area.width, 1 });
	draw_lanes(view, stalls);
	memory_charts_draw(view_selection(view), timeline->slicing, timeline->cursor, memory);
}

char *timeline_caption(const View *view)
{
	bool has_calls = ((const Timeline *)view->state)->calls->array->len > 0;

	if (lanes_have_amounts(view_selection(view)))
		return g_strdup_printf("%s %s, on one scale for the threads shown   %s none",
		                       draw_unicode() ? "▂▅█" : "-+#", metrics[view_metric(view)].name,
		                       draw_unicode() ? "·" : ".");
	return g_strdup_printf("%s running   ~ waiting for a CPU   %s blocked   ! stall%s",
	                       draw_unicode() ? "▂▅█" : "-+#", draw_unicode() ? "·" : ".",
	                       !has_calls       ? ""
	                       : draw_unicode() ? "   ┣━ slow call"
	                                        : "   [= slow call");
}
