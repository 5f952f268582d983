#include "tui/widgets/list.h"

#include "text/text.h"

/* The most expensive rows come first, so measuring them keeps the columns still while scrolling. */
enum { MEASURED_ROWS = 100 };
enum { MARKER_WIDTH = 1, TEXT_SHARE = 6, PLACE_SHARE = 3, WIDE_GAPS_MIN_WIDTH = 100 };
enum { BASIC_WIDTH_MOST = 80, LABEL_WIDTH_LEAST = 22, LABEL_SHARE = 4 };
#define HOT_PCT 10.0
#define WARM_PCT 1.0

uint32_t list_length(const List *list)
{
	return list->rows ? list->rows->array->len : 0;
}

const Row *list_selected(const List *list)
{
	return list_length(list) ? rows_at(list->rows, list->selected) : NULL;
}

uint32_t list_parent(const List *list, uint32_t at)
{
	uint32_t depth = rows_at(list->rows, at)->depth;

	while (depth > 0 && rows_at(list->rows, at)->depth >= depth)
		at--;
	return at;
}

void list_choose(List *list, int64_t index)
{
	if (list_length(list) == 0)
		return;
	list->selected = (uint32_t)CLAMP(index, 0, list_length(list) - 1);
	list->chosen = true;
}

int64_t list_find_key(const List *list, uint64_t key)
{
	for (uint32_t at = 0; at < list_length(list); at++)
		if (rows_at(list->rows, at)->key == key)
			return at;
	return -1;
}

bool list_choose_key(List *list, uint64_t key)
{
	int64_t at = list_find_key(list, key);

	if (at >= 0)
		list_choose(list, at);
	return at >= 0;
}

bool list_set_rows(List *list, Rows *rows)
{
	bool had_choice = list->chosen && list_selected(list);
	uint64_t key = had_choice ? list_selected(list)->key : 0;
	uint32_t height = list->selected - MIN(list->top, list->selected);

	rows_free(list->rows);
	list->rows = rows;
	list->selected = 0;
	list->chosen = had_choice && list_choose_key(list, key);
	list->top = list->selected - MIN(height, list->selected);
	return list->chosen;
}

static void turn_page(List *list, int64_t step)
{
	list->top = (uint32_t)CLAMP(list->top + step, 0, list_length(list));
	list_choose(list, list->selected + step);
}

bool list_move(List *list, Action action)
{
	switch (action) {
	case ACTION_UP:
	case ACTION_DOWN:
		list_choose(list, (int64_t)list->selected + (action == ACTION_UP ? -1 : 1));
		return true;
	case ACTION_PAGE_UP:
		turn_page(list, -(int64_t)MAX(list->page, 1));
		return true;
	case ACTION_PAGE_DOWN:
	case ACTION_TOGGLE:
		turn_page(list, MAX(list->page, 1));
		return true;
	case ACTION_FIRST:
	case ACTION_LAST:
		list_choose(list, action == ACTION_FIRST ? 0 : list_length(list));
		return true;
	default:
		return false;
	}
}

/* A step scrolls by a row; a jump puts the selection in the middle. */
static void scroll_to_selection(List *list)
{
	int64_t top = list->top, selected = list->selected, page = list->page;

	if (selected < top - 1 || selected > top + page || (!list->chosen && selected >= top + page))
		top = selected - page / 2;
	top = CLAMP(top, selected - page + 1, selected);
	list->top = (uint32_t)MAX(MIN(top, list_length(list) - page), 0);
}

static char *format_cell(const ListLayout *layout, const Row *row, ColumnId id)
{
	return (layout->blank_zeros ? cell_format_in_listing : cell_format)(layout->cells, row, id);
}

static char *heading(const ListLayout *layout, ColumnId id)
{
	static const char *const marks[][2] = { { "v", "▼" }, { "^", "▲" } };
	bool sorted = layout->order.column && layout->order.column == (id ? id : layout->label_column);
	Metric metric = column_metric(id);
	bool estimated = metric < METRIC_COUNT && !layout->cells->selection->totals->exact[metric];

	return g_strconcat(estimated ? "~" : "", id ? column_info(id)->heading : layout->label_heading,
	                   sorted ? marks[sort_order_rises(layout->order)][draw_unicode()] : "", NULL);
}

static int measure(const List *list, const ListLayout *layout, ColumnId id, uint32_t first,
                   uint32_t count)
{
	g_autofree char *title = heading(layout, id);
	int width = text_width(title);

	for (uint32_t at = first; at < MIN(first + count, list_length(list)); at++) {
		g_autofree char *cell = format_cell(layout, rows_at(list->rows, at), id);
		width = MAX(width, text_width(cell));
	}
	return width;
}

static int column_width(const List *list, const ListLayout *layout, ColumnId id, int screen_width)
{
	int width = measure(list, layout, id, 0, MEASURED_ROWS);
	int visible_width = measure(list, layout, id, list->top, list->page);

	width = MAX(width, visible_width);
	if (column_info(id)->type == CELL_TEXT)
		width = MIN(width, screen_width / (id == COLUMN_PLACE ? PLACE_SHARE : TEXT_SHARE));
	return width;
}

/* Gives each column its width, or 0 to leave it out. Room goes first to the label and the columns
 * of a narrow screen, then to other metrics, then to the extra columns of a wide screen. */
static void choose_columns(const List *list, const ListLayout *layout, int screen_width, int gap,
                           int *widths)
{
	enum { BASIC, METRIC, EXTRA, RANK_COUNT };
	int room = screen_width - MAX(LABEL_WIDTH_LEAST, screen_width / LABEL_SHARE), taken = 0;

	for (int rank = 0; rank < RANK_COUNT; rank++) {
		for (size_t i = 0; layout->columns[i].id; i++) {
			ListColumn column = layout->columns[i];
			int own_rank = column_metric(column.id) < METRIC_COUNT  ? METRIC
			               : column.screen_width > BASIC_WIDTH_MOST ? EXTRA
			                                                        : BASIC;
			bool (*is_wanted)(const Selection *, ColumnId) =
			    column.id == layout->order.column ? column_applies : column_is_worth_showing;

			if (own_rank != rank || screen_width - taken < column.screen_width ||
			    !is_wanted(layout->cells->selection, column.id))
				continue;
			int width = column_width(list, layout, column.id, screen_width);
			if (rank == METRIC && width + gap > room)
				break;
			widths[i] = width;
			room -= width + gap;
			taken += rank == METRIC ? width + gap : 0;
		}
	}
}

static void place_columns(List *list, const ListLayout *layout, Rect area)
{
	int x = MARKER_WIDTH, gap = area.width >= WIDE_GAPS_MIN_WIDTH ? 2 : 1;
	int widths[LIST_COLUMNS_MAX] = { 0 };
	ColumnPlace *place = list->places;

	choose_columns(list, layout, area.width, gap, widths);
	/* Part of a number would be a wrong number. */
	for (size_t i = 0; layout->columns[i].id && x + widths[i] <= area.width; i++) {
		if (widths[i] == 0)
			continue;
		x += column_info(layout->columns[i].id)->type == CELL_TEXT && gap == 1;
		*place++ = (ColumnPlace){ layout->columns[i].id, area.x + x, widths[i] };
		x += widths[i] + gap;
	}
	x += gap == 1 || x == MARKER_WIDTH;
	*place = (ColumnPlace){ COLUMN_END, area.x + x, area.width - x };
}

static void draw_cell(int y, const ColumnPlace *place, Style style, const char *text)
{
	bool is_text = !place->id || column_info(place->id)->type == CELL_TEXT;
	int padding = is_text ? 0 : place->width - text_width(text);
	/* The end of a place is its line number, which must not be cut. */
	g_autofree char *shown =
	    place->id == COLUMN_PLACE ? draw_fit_end(text, place->width) : g_strdup(text);

	draw_text(y, place->x + padding, place->width - padding, style, shown);
}

static Style cell_style(const ListLayout *layout, const Row *row, ColumnId id)
{
	double percent =
	    column_info(id)->type == CELL_PERCENT ? cell_number(layout->cells, row, id) : 0;

	return percent >= HOT_PCT ? STYLE_HOT : percent >= WARM_PCT ? STYLE_WARM : STYLE_PLAIN;
}

static void draw_row(Rect line, const Row *row, bool selected, const ListLayout *layout,
                     const ColumnPlace *place)
{
	if (selected) {
		draw_fill(line, STYLE_SELECTED);
		draw_text(line.y, line.x, MARKER_WIDTH, STYLE_SELECTED, ">");
	}
	for (; place->id; place++) {
		g_autofree char *cell = format_cell(layout, row, place->id);
		draw_cell(line.y, place, selected ? STYLE_SELECTED : cell_style(layout, row, place->id),
		          cell);
	}
	g_autofree char *label = layout->label(row, place->width, layout->data);
	Style style = layout->label_style ? layout->label_style(row) : STYLE_PLAIN;
	draw_cell(line.y, place, selected ? STYLE_SELECTED : style, label);
}

static void draw_headings(Rect line, const ListLayout *layout, const ColumnPlace *place)
{
	draw_fill(line, STYLE_HEADING);
	do {
		g_autofree char *title = heading(layout, place->id);
		draw_cell(line.y, place, STYLE_HEADING, title);
	} while (place++->id);
}

void list_draw(List *list, Rect area, const ListLayout *layout)
{
	Rect headings = rect_take_top(&area, layout->label_heading && area.height > 1);

	list->body = area;
	if (area.height < 1)
		return;
	list->page = (uint32_t)area.height;
	scroll_to_selection(list);
	place_columns(list, layout, area);
	if (headings.height)
		draw_headings(headings, layout, list->places);
	for (uint32_t at = list->top; at < MIN(list->top + list->page, list_length(list)); at++)
		draw_row(rect_take_top(&area, 1), rows_at(list->rows, at),
		         layout->shows_selection && at == list->selected, layout, list->places);
}

void list_scroll(List *list, int step)
{
	int64_t page = MAX(list->page, 1), last_top = MAX(list_length(list) - page, 0);
	int64_t top = CLAMP((int64_t)list->top + step, 0, last_top);

	list_choose(list, top == list->top ? (int64_t)list->selected + step
	                                   : CLAMP(list->selected, top, top + page - 1));
	list->top = (uint32_t)top;
}

int64_t list_row_at(const List *list, int x, int y)
{
	int64_t at = (int64_t)list->top + y - list->body.y;

	return rect_contains(list->body, x, y) && at < list_length(list) ? at : -1;
}

const ColumnPlace *list_heading_at(const List *list, int x, int y)
{
	const ColumnPlace *place = list->places;

	while (place->id && x >= place->x + place->width)
		place++;
	return y == list->body.y - 1 && rect_contains(list->body, x, y + 1) ? place : NULL;
}
