/* The Heat tab: a tile for each function or module, ranked from the top left, beside a list. */
#include <math.h>

#include "table/counted_rows.h"
#include "text/text.h"
#include "tui/views/views.h"
#include "tui/widgets/labels.h"

enum {
	TILE_WIDTH = 17,
	COLUMNS_MOST = 6,
	LIST_SHARE = 3,
	LIST_WIDTH_MOST = 56,
	LIST_MIN_WIDTH = 60
};

typedef struct {
	bool by_module;
	size_t statistic;
	uint32_t first; /* the row of the top left tile */
	uint32_t across, down;
	Rect grid;
	int value_width;
} HeatState;

/* What the tiles can be ranked by. ACTION_SORT goes to the next. */
static const struct {
	ColumnId column;
	const char *words;
} statistics[] = {
	{ COLUMN_SELF_PCT, "self cost" },         { COLUMN_TOTAL_PCT, "total cost" },
	{ COLUMN_CALLS, "calls, counted" },       { COLUMN_PER_CALL, "time per call, sampled" },
	{ COLUMN_MAX, "slowest call, measured" },
};

static Rows *heat_rows(View *view)
{
	const HeatState *heat = view->state;
	Rows *rows = column_info(view->order.column)->from_probes
	                 ? rows_counted(view_selection(view), NULL)
	                 : (heat->by_module ? rows_modules : rows_flat)(view_selection(view));
	uint32_t kept = 0;

	for (uint32_t at = 0; at < rows->array->len; at++)
		if (cell_number(view_cells(view), rows_at(rows, at), view->order.column) > 0)
			*rows_at(rows, kept++) = *rows_at(rows, at);
	g_array_set_size(rows->array, kept);
	return rows_sort(rows, view_cells(view), view->order);
}

static char *heat_label(const View *view, const Row *row, int width)
{
	g_autofree char *rank = g_strdup_printf("%td ", row - rows_at(view->list.rows, 0) + 1);
	g_autofree char *name = row->kind == ROW_MODULE
	                            ? cell_text(view_cells(view), row, COLUMN_MODULE_NAME)
	                            : label_function(view, row, width - text_width(rank));

	return g_strconcat(rank, name, NULL);
}

/* The tile at a position on screen, without the space around it. */
static Rect tile_area(const HeatState *heat, uint32_t position)
{
	int width = heat->grid.width / (int)heat->across, height = heat->grid.height / (int)heat->down;

	return (Rect){ heat->grid.x + (int)(position % heat->across) * width,
		           heat->grid.y + (int)(position / heat->across) * height, width - 1,
		           height - (height > 2) };
}

static void draw_tile(const View *view, uint32_t at, Rect tile, double most)
{
	const HeatState *heat = view->state;
	const Row *row = rows_at(view->list.rows, at);
	double part = cell_number(view_cells(view), row, view->order.column) / most;
	/* The square root keeps one hot spot from leaving all other tiles the same green. */
	Style style = STYLE_HEAT + (Style)MIN(sqrt(part) * HEAT_STEPS, HEAT_STEPS - 1);
	bool selected = at == view->list.selected;
	g_autofree char *label = heat_label(view, row, tile.width - 1);
	g_autofree char *value = cell_format(view_cells(view), row, view->order.column);

	draw_fill(tile, style);
	if (selected)
		draw_fill((Rect){ tile.x, tile.y, tile.width, 1 }, STYLE_SELECTED);
	draw_text(tile.y, tile.x, tile.width, selected ? STYLE_SELECTED : style, selected ? ">" : " ");
	draw_text(tile.y, tile.x + 1, tile.width - 1, selected ? STYLE_SELECTED : style, label);
	int bar_width = tile.width - heat->value_width - 3;
	if (tile.height < 2 || text_width(value) >= tile.width)
		return;
	g_autofree char *bar = draw_bar(part, bar_width);
	g_autofree char *line = g_strdup_printf(" %-*s %s", heat->value_width, value, bar);
	draw_text(tile.y + 1, tile.x, tile.width, style, g_strchomp(line));
}

/* No more tiles than the list has lines for. */
static void plan_grid(HeatState *heat, Rect grid, uint32_t selected)
{
	heat->grid = grid;
	heat->across = (uint32_t)CLAMP(grid.width / TILE_WIDTH, 1, COLUMNS_MOST);
	heat->down = MAX((uint32_t)(grid.height - 1) / MAX(heat->across, 3), 1);

	int64_t line = selected / heat->across;
	heat->first =
	    heat->across * (uint32_t)CLAMP(heat->first / heat->across, line - heat->down + 1, line);
}

static void draw_side_list(View *view, Rect area, uint32_t first, uint32_t count)
{
	ListLayout layout = view_layout(view);

	layout.columns[0] = (ListColumn){ view->order.column, 0 }; /* the type lists none */
	view->list.top = first;
	list_draw(&view->list, rect_take_top(&area, (int)count + 1), &layout);
}

static void heat_draw(View *view, Rect area)
{
	HeatState *heat = view->state;
	const List *list = &view->list;
	int list_width =
	    area.width >= LIST_MIN_WIDTH ? MIN(area.width / LIST_SHARE + 2, LIST_WIDTH_MOST) : 0;
	double most = cell_number(view_cells(view),
	                          rows_at(list->rows, view->order.reverse ? list_length(list) - 1 : 0),
	                          view->order.column);

	plan_grid(heat, rect_take_left(&area, area.width - list_width), list->selected);
	uint32_t count = MIN(heat->across * heat->down, list_length(list) - heat->first);
	heat->value_width = text_width("100.0%");
	for (uint32_t i = 0; i < count; i++) {
		g_autofree char *value =
		    cell_format(view_cells(view), rows_at(list->rows, heat->first + i), view->order.column);
		heat->value_width = MAX(heat->value_width, text_width(value));
	}
	for (uint32_t i = 0; i < count; i++)
		draw_tile(view, heat->first + i, tile_area(heat, i), most);
	if (list_width > 0)
		draw_side_list(view, area, heat->first, count);
	view->list.page = heat->across * heat->down;
}

static int64_t heat_row_at(const View *view, int x, int y)
{
	const HeatState *heat = view->state;

	for (uint32_t i = 0;
	     i < heat->across * heat->down && heat->first + i < list_length(&view->list); i++)
		if (rect_contains(tile_area(heat, i), x, y))
			return heat->first + i;
	return list_row_at(&view->list, x, y);
}

/* Takes the first statistic from `next` on that the tiles have. Modules have no counts. */
static void rank_by(View *view, size_t next)
{
	HeatState *heat = view->state;

	while (next < G_N_ELEMENTS(statistics) && column_info(statistics[next].column)->from_probes &&
	       (heat->by_module || !column_applies(view_selection(view), statistics[next].column)))
		next++;
	next %= G_N_ELEMENTS(statistics);
	if (next != heat->statistic)
		view->order = (SortOrder){ .column = statistics[next].column };
	heat->statistic = next;
}

static bool heat_handle(View *view, Action action)
{
	HeatState *heat = view->state;
	const int64_t across = heat->across;
	const int64_t steps[ACTION_COUNT] = {
		[ACTION_LEFT] = -1, [ACTION_RIGHT] = 1, [ACTION_UP] = -across, [ACTION_DOWN] = across
	};

	if (steps[action]) {
		if (view->list.selected + steps[action] >= 0)
			list_choose(&view->list, view->list.selected + steps[action]);
		return true;
	}
	if (action != ACTION_VARY && action != ACTION_SORT)
		return false;
	heat->by_module ^= action == ACTION_VARY;
	rank_by(view, heat->statistic + (action == ACTION_SORT));
	view_reset_selection(view);
	return true;
}

/* A click on the side list's headings is ignored, since tiles cannot be ranked by their rank. */
static bool heat_handle_mouse(View *view, MouseEvent mouse)
{
	if (mouse.kind == MOUSE_WHEEL_UP || mouse.kind == MOUSE_WHEEL_DOWN)
		return heat_handle(view, mouse.kind == MOUSE_WHEEL_UP ? ACTION_UP : ACTION_DOWN);
	return heat_row_at(view, mouse.x, mouse.y) < 0;
}

static char *heat_caption(const View *view)
{
	const HeatState *heat = view->state;

	return g_strdup_printf("%s by %s", heat->by_module ? "Modules" : "Functions",
	                       statistics[heat->statistic].words);
}

static void *heat_new(const View *view G_GNUC_UNUSED)
{
	return g_memdup2(&(HeatState){ .across = 1, .down = 1 }, sizeof(HeatState));
}

const ViewType heat_view = {
	.label_heading = "Rank",
	.sorted_by = COLUMN_SELF_PCT,
	.hints = { { ACTION_OPEN, "detail" },
	           { ACTION_SORT, "rank by" },
	           { ACTION_VARY, "functions/modules" } },
	.rows = heat_rows,
	.label = heat_label,
	.handle = heat_handle,
	.handle_mouse = heat_handle_mouse,
	.caption = heat_caption,
	.describe = label_selection_with_cost,
	.draw = heat_draw,
	.row_at = heat_row_at,
	.new_state = heat_new,
	.free_state = g_free,
};
