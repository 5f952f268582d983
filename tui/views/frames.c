/* The Frames tab, for a recording with --frame: a plot of the frames' lengths, above a list with
 * the slowest first. */
#include <math.h>

#include "table/spans.h"
#include "text/text.h"
#include "tui/views/views.h"
#include "tui/widgets/labels.h"

enum { SCALE_WIDTH = 9, PLOT_HEIGHT_LEAST = 3, PLOT_HEIGHT_MOST = 12, BAR_WIDTH_MOST = 4 };
enum { EIGHTHS = 8, TICK_SPACING = 16, FAR_BARS = 8 };

typedef struct {
	Rows *frames;        /* in the order of their indexes */
	char *summary;       /* NULL if there are no frames */
	int64_t narrowed_to; /* the index of the frame that the filter is narrowed to, or -1 */
	Rect plot;           /* as last drawn */
	uint32_t bars;       /* each shows the slowest of the frames that it covers */
	int bar_width;
} FramesState;

static int64_t find_narrowed_frame(const Rows *frames, const Filter *filter)
{
	for (uint32_t at = 0; filter->to_ns && at < frames->array->len; at++) {
		const Row *row = rows_at(frames, at);
		if (MAX(row->start_ns, 0) == filter->from_ns &&
		    row->start_ns + (int64_t)row->total.amount == filter->to_ns)
			return row->index;
	}
	return -1;
}

/* When the filter is narrowed to one frame, all stay listed, so that another can be picked. */
static Rows *frame_rows(View *view)
{
	FramesState *frames = view->state;
	Selection selection = *view_selection(view);
	Rows *rows = rows_spans(&selection, SPAN_FRAME);

	frames->narrowed_to = find_narrowed_frame(rows, &selection.filter);
	if (frames->narrowed_to >= 0) {
		selection.filter = filter_default;
		rows_free(rows);
		rows = rows_spans(&selection, SPAN_FRAME);
	}
	g_array_set_size(frames->frames->array, 0);
	g_array_append_vals(frames->frames->array, rows->array->data, rows->array->len);
	g_free(frames->summary);
	frames->summary = rows->array->len ? spans_describe(rows, "frame") : NULL;
	return rows_sort(spans_explain(rows, view_selection(view)), view_cells(view), view->order);
}

/* The position in `frames` of a bar's first frame. `bar` may be `bars`, for the end. */
static uint32_t bar_start(const FramesState *frames, uint32_t bar)
{
	return (uint32_t)((uint64_t)bar * frames->frames->array->len / frames->bars);
}

static const Row *bar_frame(const FramesState *frames, uint32_t bar)
{
	const Row *slowest = rows_at(frames->frames, bar_start(frames, bar));

	for (uint32_t at = bar_start(frames, bar); at < bar_start(frames, bar + 1); at++)
		if (rows_at(frames->frames, at)->total.amount > slowest->total.amount)
			slowest = rows_at(frames->frames, at);
	return slowest;
}

static uint32_t bar_of(const FramesState *frames, const Row *frame)
{
	uint32_t bar = 0;

	while (bar + 1 < frames->bars &&
	       rows_at(frames->frames, bar_start(frames, bar + 1))->index <= frame->index)
		bar++;
	return bar;
}

static void draw_frame_bar(const FramesState *frames, uint32_t bar, double part, Style style)
{
	static const char *const tops[EIGHTHS][2] = { { "_", "▁" }, { "_", "▂" }, { ".", "▃" },
		                                          { ".", "▄" }, { "o", "▅" }, { "o", "▆" },
		                                          { "#", "▇" }, { "#", "█" } };
	Rect plot = frames->plot;
	int left = MAX((int)lround(part * plot.height * EIGHTHS), 1);

	for (int y = plot.y + plot.height - 1; left > 0; y--, left -= EIGHTHS)
		for (int x = 0; x < MAX(frames->bar_width - 1, 1); x++)
			draw_text(y, plot.x + (int)bar * frames->bar_width + x, 1, style,
			          tops[MIN(left, EIGHTHS) - 1][draw_unicode()]);
}

static void draw_scale(Rect scale, double top_ns)
{
	for (int line = 0; line < scale.height; line += (scale.height + 1) / 2) {
		g_autofree char *time = text_time(top_ns * (scale.height - line) / scale.height);
		draw_text(scale.y + line, scale.x + scale.width - 1 - text_width(time), text_width(time),
		          STYLE_PLAIN, time);
	}
}

static void draw_axis(const FramesState *frames, Rect line, uint32_t selected)
{
	int step = MAX(TICK_SPACING / frames->bar_width, 1);
	int mark_x = frames->plot.x + (int)selected * frames->bar_width;

	draw_text(line.y, line.x + SCALE_WIDTH - text_width("frame "), SCALE_WIDTH, STYLE_PLAIN,
	          "frame");
	for (uint32_t bar = 0; bar < frames->bars; bar += (uint32_t)step) {
		g_autofree char *tick =
		    g_strdup_printf("|%u", rows_at(frames->frames, bar_start(frames, bar))->index);
		int x = frames->plot.x + (int)bar * frames->bar_width, end = x + text_width(tick);

		/* A label that is cut off, or overdrawn by the mark, would be a wrong number. */
		if (end <= line.x + line.width && (mark_x <= x || mark_x >= end))
			draw_text(line.y, x, text_width(tick), STYLE_PLAIN, tick);
	}
	draw_text(line.y, mark_x, 1, STYLE_HOT, draw_unicode() ? "▲" : "^");
}

static void draw_plot(const View *view, Rect area)
{
	FramesState *frames = view->state;
	Rect above_axis = rect_take_top(&area, area.height - 1);
	Rect scale = rect_take_left(&above_axis, SCALE_WIDTH);
	double top_ns = 1;

	frames->plot = above_axis;
	frames->bars = MIN(frames->frames->array->len, (uint32_t)frames->plot.width - 1);
	frames->bar_width = MIN((frames->plot.width - 1) / (int)frames->bars, BAR_WIDTH_MOST);
	uint32_t selected = bar_of(frames, list_selected(&view->list));

	for (uint32_t bar = 0; bar < frames->bars; bar++)
		top_ns = MAX(top_ns, bar_frame(frames, bar)->total.amount);
	for (uint32_t bar = 0; bar < frames->bars; bar++)
		draw_frame_bar(frames, bar, bar_frame(frames, bar)->total.amount / top_ns,
		               bar == selected ? STYLE_HOT : STYLE_RUNNING);
	draw_scale(scale, top_ns);
	draw_axis(frames, area, selected);
}

static void frames_draw(View *view, Rect area)
{
	FramesState *frames = view->state;
	int height = MIN(area.height * 2 / 5, PLOT_HEIGHT_MOST);

	frames->bars = 0;
	if (height >= PLOT_HEIGHT_LEAST && area.width > 2 * SCALE_WIDTH)
		draw_plot(view, rect_take_top(&area, height + 1));
	view_draw_list(view, area);
}

/* Keys may come faster than the screen is drawn, so the frames can be fewer than the bars. */
static bool has_bars(const FramesState *frames)
{
	return frames->bars > 0 && frames->bars <= frames->frames->array->len;
}

static int64_t frames_row_at(const View *view, int x, int y)
{
	const FramesState *frames = view->state;
	if (!has_bars(frames) || !rect_contains(frames->plot, x, y))
		return list_row_at(&view->list, x, y);
	uint32_t bar = MIN((uint32_t)((x - frames->plot.x) / frames->bar_width), frames->bars - 1);

	return list_find_key(&view->list, bar_frame(frames, bar)->key);
}

static bool frames_handle(View *view, Action action)
{
	static const int steps[ACTION_COUNT] = { [ACTION_LEFT] = -1,
		                                     [ACTION_RIGHT] = 1,
		                                     [ACTION_FAR_LEFT] = -FAR_BARS,
		                                     [ACTION_FAR_RIGHT] = FAR_BARS };
	const FramesState *frames = view->state;
	const Row *row = list_selected(&view->list);

	if (!row || !steps[action] || !has_bars(frames))
		return view_handle_narrowing(view, action);
	int64_t bar = (int64_t)bar_of(frames, row) + steps[action];

	list_choose_key(&view->list, bar_frame(frames, (uint32_t)CLAMP(bar, 0, frames->bars - 1))->key);
	return true;
}

static char *frames_caption(const View *view)
{
	return g_strdup(((const FramesState *)view->state)->summary);
}

static char *frames_describe(const View *view)
{
	const FramesState *frames = view->state;
	const Row *row = list_selected(&view->list);

	if (row && row->index == frames->narrowed_to)
		return g_strdup_printf("The other views show only frame %u; u undoes that", row->index);
	return NULL;
}

static void *frames_new(const View *view G_GNUC_UNUSED)
{
	return g_memdup2(&(FramesState){ .frames = rows_new(), .narrowed_to = -1 },
	                 sizeof(FramesState));
}

static void frames_free(void *state)
{
	rows_free(((FramesState *)state)->frames);
	g_free(((FramesState *)state)->summary);
	g_free(state);
}

static bool frames_is_available(const BrowserModel *model)
{
	return spans_exist(model->profile, SPAN_FRAME);
}

const ViewType frames_view = {
	.columns = { { COLUMN_INDEX, 0 },
	             { COLUMN_SPAN_LENGTH, 0 },
	             { COLUMN_START, 50 },
	             { COLUMN_NAME, 100 } },
	.label_heading = "Its samples were mostly in",
	.label_column = COLUMN_MOSTLY,
	.sorted_by = COLUMN_SPAN_LENGTH,
	.if_empty = "No frame passes the filters.",
	.hints = { { ACTION_OPEN, "its tree" },
	           { ACTION_ZOOM, "only this frame" },
	           { ACTION_RIGHT, "next bar" },
	           { ACTION_SORT, "sort" } },
	.is_available = frames_is_available,
	.rows = frame_rows,
	.label = label_cell,
	.handle = frames_handle,
	.caption = frames_caption,
	.describe = frames_describe,
	.draw = frames_draw,
	.row_at = frames_row_at,
	.new_state = frames_new,
	.free_state = frames_free,
};
