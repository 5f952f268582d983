/* The Flame tab: a box for each call, as wide as its total cost, under its caller's. */
#include "graph/flame.h"
#include "text/text.h"
#include "tui/views/views.h"
#include "tui/widgets/labels.h"
#include "tui/widgets/zoom.h"

typedef struct {
	int x, width; /* in columns */
} Box;

typedef struct {
	Zoom zoom;
	GArray *boxes;        /* by row */
	uint32_t first_depth; /* of the top line of the screen */
	Rect area;
} FlameState;

static Box box_at(const FlameState *flame, uint32_t row)
{
	return g_array_index(flame->boxes, Box, row);
}

static Rows *flame_rows(View *view)
{
	FlameState *flame = view->state;
	const Selection *selection = view_selection(view);
	uint32_t top = zoom_top(&flame->zoom, view), width = (uint32_t)MAX(view->width, 1);
	g_autoptr(FlameLayout) layout = flame_lay_out(&(Flame){ selection, 1, flame->zoom.tree, top },
	                                              (FlameLimits){ UINT32_MAX, UINT32_MAX, width });
	Rows *rows = rows_new();

	rows->cut = layout->filtered;
	g_array_set_size(flame->boxes, 0);
	for (uint32_t at = 0; at < layout->boxes->len; at++) {
		const FlameBox *call = flame_box_at(layout, at);
		if (call->kind != BOX_CALL)
			continue;
		Row row = row_of_function(selection->profile, call->function, *call->self, *call->total);
		int x = flame_column(layout, call->start, width);
		Box box = { x, flame_column(layout, call->start + call->width, width) - x };

		row.key = calltree_node(flame->zoom.tree, call->node)->key;
		row.depth = call->depth - (top == CALLTREE_ROOT); /* the root is not drawn */
		rows_append(rows, row);
		g_array_append_val(flame->boxes, box);
	}
	return rows;
}

/* The first call at which the graph branches, or has cost of its own to speak of. */
static uint32_t flame_default_row(const View *view)
{
	const FlameState *flame = view->state;
	const Rows *rows = view->list.rows;
	uint32_t at = 0;

	while (at + 1 < rows->array->len && rows_at(rows, at + 1)->depth > rows_at(rows, at)->depth &&
	       10 * box_at(flame, at + 1).width > 9 * box_at(flame, 0).width)
		at++;
	return at;
}

static void draw_box(const View *view, uint32_t at, Rect area)
{
	const Row *row = rows_at(view->list.rows, at);
	bool selected = at == view->list.selected;
	Style style = selected ? STYLE_SELECTED
	                       : STYLE_FLAME + (Style)(calltree_key(0, row->function) % FLAME_SHADES);
	g_autofree char *name = label_function(view, row, area.width - 1);
	g_autofree char *share = cell_format(view_cells(view), row, COLUMN_TOTAL_PCT);

	draw_fill(area, style);
	draw_text(area.y, area.x, 1, style, selected ? ">" : draw_unicode() ? "▏" : "|");
	int x = draw_text(area.y, area.x + 1, area.width - 1, style, name) + 1;
	if (x + text_width(share) <= area.x + area.width)
		draw_text(area.y, x, area.width, style, share);
}

static void flame_draw(View *view, Rect area)
{
	FlameState *flame = view->state;
	const List *list = &view->list;
	int64_t depth = list_selected(list)->depth, height = area.height, deepest = 0;

	for (uint32_t at = 0; at < list_length(list); at++)
		deepest = MAX(deepest, rows_at(list->rows, at)->depth);
	/* Keep a line above the selection in view, and half the screen below it. */
	int64_t first = CLAMP(flame->first_depth, depth - height / 2, depth - (height > 2));
	flame->first_depth = (uint32_t)MAX(MIN(first, deepest + 1 - height), 0);
	flame->area = area;
	view->list.page = (uint32_t)area.height;
	for (uint32_t at = 0; at < list_length(list); at++) {
		int64_t line = (int64_t)rows_at(list->rows, at)->depth - flame->first_depth;
		Box box = box_at(flame, at);
		if (line >= 0 && line < height)
			draw_box(view, at, (Rect){ area.x + box.x, area.y + (int)line, box.width, 1 });
	}
}

static int64_t flame_row_at(const View *view, int x, int y)
{
	const FlameState *flame = view->state;

	for (uint32_t at = 0; rect_contains(flame->area, x, y) && at < list_length(&view->list); at++) {
		Box box = box_at(flame, at);
		if (rows_at(view->list.rows, at)->depth ==
		        flame->first_depth + (uint32_t)(y - flame->area.y) &&
		    x >= flame->area.x + box.x && x < flame->area.x + box.x + box.width)
			return at;
	}
	return -1;
}

static void step_sideways(List *list, int step)
{
	for (int64_t at = (int64_t)list->selected + step; at >= 0 && at < list_length(list);
	     at += step) {
		if (rows_at(list->rows, at)->depth == list_selected(list)->depth) {
			list_choose(list, at);
			return;
		}
	}
}

/* Down is to the widest callee. */
static void step_vertically(List *list, int64_t levels)
{
	uint32_t at = list->selected;

	for (; levels < 0 && rows_at(list->rows, at)->depth > 0; levels++)
		at = list_parent(list, at);
	for (; levels > 0 && at + 1 < list_length(list) &&
	       rows_at(list->rows, at + 1)->depth > rows_at(list->rows, at)->depth;
	     levels--)
		at++;
	list_choose(list, at);
}

static bool flame_handle(View *view, Action action)
{
	List *list = &view->list;
	const int64_t page = MAX(list->page, 1), all = list_length(list);
	const int64_t levels[ACTION_COUNT] = {
		[ACTION_UP] = -1,          [ACTION_DOWN] = 1,     [ACTION_PAGE_UP] = -page,
		[ACTION_PAGE_DOWN] = page, [ACTION_FIRST] = -all, [ACTION_LAST] = all,
		[ACTION_HOT_PATH] = all,
	};

	if (all > 0 && (action == ACTION_LEFT || action == ACTION_RIGHT))
		step_sideways(list, action == ACTION_LEFT ? -1 : 1);
	else if (all > 0 && levels[action])
		step_vertically(list, levels[action]);
	else
		return zoom_handle(&((FlameState *)view->state)->zoom, view,
		                   action == ACTION_TOGGLE ? ACTION_ZOOM : action);
	return true;
}

static bool flame_handle_mouse(View *view, MouseEvent mouse)
{
	if (mouse.kind != MOUSE_WHEEL_UP && mouse.kind != MOUSE_WHEEL_DOWN)
		return false;
	step_vertically(&view->list, mouse.kind == MOUSE_WHEEL_UP ? -1 : 1);
	return true;
}

static char *flame_caption(const View *view)
{
	return zoom_caption(&((const FlameState *)view->state)->zoom, view);
}

static void *flame_new(const View *view G_GNUC_UNUSED)
{
	FlameState *flame = g_new(FlameState, 1);

	*flame = (FlameState){ .zoom = zoom_init(), .boxes = g_array_new(FALSE, FALSE, sizeof(Box)) };
	return flame;
}

static void flame_free(void *state)
{
	FlameState *flame = state;

	zoom_clear(&flame->zoom);
	g_array_unref(flame->boxes);
	g_free(flame);
}

const ViewType flame_view = {
	.depends_on_width = true,
	.hints = { { ACTION_ZOOM, "zoom" },
	           { ACTION_OPEN, "detail" },
	           { ACTION_VARY, "turn" },
	           { ACTION_RECURSION, "recursion" } },
	.rows = flame_rows,
	.label = label_function,
	.default_row = flame_default_row,
	.handle = flame_handle,
	.handle_mouse = flame_handle_mouse,
	.caption = flame_caption,
	.describe = label_selection_with_cost,
	.draw = flame_draw,
	.row_at = flame_row_at,
	.new_state = flame_new,
	.free_state = flame_free,
};
