#include "tui/list.h"

#include "analysis/text.h"

/* The dearest rows come first, so measuring them keeps the columns still while scrolling. */
enum { MEASURED_ROWS = 100 };
enum { MARKER_WIDTH = 1, TEXT_SHARE = 6, WIDE_GAPS_FROM = 100 };
#define HOT_PCT 10.0
#define WARM_PCT 1.0

typedef struct {
	ColumnId id;
	int x, width;
} Placement;

uint32_t list_length(const List *list)
{
	return list->rows ? list->rows->array->len : 0;
}

const Row *list_selected(const List *list)
{
	return list_length(list) ? rows_at(list->rows, list->selected) : NULL;
}

void list_choose(List *list, int64_t index)
{
	if (list_length(list) == 0)
		return;
	list->selected = (uint32_t)CLAMP(index, 0, list_length(list) - 1);
	list->chosen = true;
}

bool list_choose_key(List *list, uint64_t key)
{
	for (uint32_t at = 0; at < list_length(list); at++) {
		if (rows_at(list->rows, at)->key == key) {
			list_choose(list, at);
			return true;
		}
	}
	return false;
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

void list_clear(List *list)
{
	g_clear_pointer(&list->rows, rows_free);
}

static void turn_page(List *list, int64_t step)
{
	list->top = (uint32_t)CLAMP(list->top + step, 0, list_length(list));
	list_choose(list, list->selected + step);
}

bool list_move(List *list, Request request)
{
	switch (request) {
	case REQUEST_UP:
	case REQUEST_DOWN:
		list_choose(list, (int64_t)list->selected + (request == REQUEST_UP ? -1 : 1));
		return true;
	case REQUEST_PAGE_UP:
		turn_page(list, -(int64_t)MAX(list->page, 1));
		return true;
	case REQUEST_PAGE_DOWN:
	case REQUEST_TOGGLE:
		turn_page(list, MAX(list->page, 1));
		return true;
	case REQUEST_FIRST:
	case REQUEST_LAST:
		list_choose(list, request == REQUEST_FIRST ? 0 : list_length(list));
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
	bool blank = layout->blank_zeros && columns[id].type != CELL_TEXT &&
	             cell_number(layout->cells, row, id) == 0;

	return blank ? g_strdup("") : cell_format(layout->cells, row, id);
}

static int measure(const List *list, const ListLayout *layout, ColumnId id, uint32_t first,
                   uint32_t count)
{
	int width = text_width(columns[id].heading);

	for (uint32_t at = first; at < MIN(first + count, list_length(list)); at++) {
		g_autofree char *cell = format_cell(layout, rows_at(list->rows, at), id);
		width = MAX(width, text_width(cell));
	}
	return width;
}

/* The last placement, with COLUMN_END, is the label's. */
static void place_columns(const List *list, const ListLayout *layout, int screen_width,
                          Placement *place)
{
	int x = MARKER_WIDTH, gap = screen_width >= WIDE_GAPS_FROM ? 2 : 1;

	for (const ListColumn *column = layout->columns; column->id; column++) {
		if (screen_width < column->screen_width)
			continue;
		int width = measure(list, layout, column->id, 0, MEASURED_ROWS);
		int visible_width = measure(list, layout, column->id, list->top, list->page);
		width = MAX(width, visible_width);
		if (columns[column->id].type == CELL_TEXT)
			width = MIN(width, screen_width / TEXT_SHARE);
		/* Part of a number would be a wrong number. */
		if (x + width > screen_width)
			break;
		x += columns[column->id].type == CELL_TEXT && gap == 1;
		*place++ = (Placement){ column->id, x, width };
		x += width + gap;
	}
	x += gap == 1 || x == MARKER_WIDTH;
	*place = (Placement){ COLUMN_END, x, screen_width - x };
}

static void draw_cell(int y, const Placement *place, Style style, const char *text)
{
	int padding = columns[place->id].type == CELL_TEXT ? 0 : place->width - text_width(text);

	draw_text(y, place->x + padding, place->width - padding, style, text);
}

static Style cell_style(const ListLayout *layout, const Row *row, ColumnId id)
{
	double percent = columns[id].type == CELL_PERCENT ? cell_number(layout->cells, row, id) : 0;

	return percent >= HOT_PCT ? STYLE_HOT : percent >= WARM_PCT ? STYLE_WARM : STYLE_PLAIN;
}

static void draw_row(int y, const Row *row, bool selected, const ListLayout *layout,
                     const Placement *place)
{
	if (selected) {
		draw_fill(y, STYLE_SELECTED);
		draw_text(y, 0, MARKER_WIDTH, STYLE_SELECTED, ">");
	}
	for (; place->id; place++) {
		g_autofree char *cell = format_cell(layout, row, place->id);
		draw_cell(y, place, selected ? STYLE_SELECTED : cell_style(layout, row, place->id), cell);
	}
	g_autofree char *label = layout->label(row, place->width, layout->data);
	draw_text(y, place->x, place->width, selected ? STYLE_SELECTED : STYLE_PLAIN, label);
}

static void draw_headings(int y, const ListLayout *layout, const Placement *place)
{
	draw_fill(y, STYLE_HEADING);
	for (; place->id; place++)
		draw_cell(y, place, STYLE_HEADING, columns[place->id].heading);
	draw_text(y, place->x, place->width, STYLE_HEADING, layout->label_heading);
}

void list_draw(List *list, Area area, const ListLayout *layout)
{
	Placement places[LIST_COLUMNS_MAX];
	int heading_height = area.height > 1;

	if (area.height < 1)
		return;
	list->page = (uint32_t)(area.height - heading_height);
	scroll_to_selection(list);
	place_columns(list, layout, area.width, places);
	if (heading_height)
		draw_headings(area.y, layout, places);
	for (uint32_t at = list->top; at < MIN(list->top + list->page, list_length(list)); at++)
		draw_row(area.y + heading_height + (int)(at - list->top), rows_at(list->rows, at),
		         at == list->selected, layout, places);
}
