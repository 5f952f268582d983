/* The one widget that selects, scrolls and paints rows. */
#pragma once

#include "table/columns/sort.h"
#include "tui/terminal/draw.h"
#include "tui/terminal/keys.h"

/* The most columns in a ViewType, and in a list after column_expand(). */
enum { VIEW_COLUMNS_MAX = 16, LIST_COLUMNS_MAX = VIEW_COLUMNS_MAX + COLUMN_EXPANDED_MAX };

typedef struct {
	ColumnId id; /* COLUMN_END for the label, which is last */
	int x, width;
} ColumnPlace;

typedef struct {
	Rows *rows;
	uint32_t selected, top;
	uint32_t page; /* rows on screen */
	bool chosen;   /* the user has picked a row, which stays selected as the rows change */
	Rect body;     /* where the rows were last drawn */
	ColumnPlace places[LIST_COLUMNS_MAX]; /* where the columns were last drawn */
} List;

typedef struct {
	ColumnId id;
	int screen_width; /* shown in lists at least this wide */
} ListColumn;

typedef struct {
	const CellContext *cells;
	ListColumn columns[LIST_COLUMNS_MAX]; /* ends with COLUMN_END; the label follows them */
	const char *label_heading;            /* NULL for no line of headings */
	ColumnId label_column;
	SortOrder order; /* to be marked in the headings */
	char *(*label)(const Row *row, int width, const void *data);
	Style (*label_style)(const Row *row); /* may be NULL */
	const void *data;
	bool blank_zeros;
	bool shows_selection;
} ListLayout;

/* Takes `rows`. Keeps the chosen row selected, on the same screen line; false if there is none. */
bool list_set_rows(List *list, Rows *rows);

uint32_t list_length(const List *list);

/* NULL if the list is empty. */
const Row *list_selected(const List *list);

/* The row that row `at` is indented under. An outermost row is its own parent. */
uint32_t list_parent(const List *list, uint32_t at);

/* The row with a key, or -1. */
int64_t list_find_key(const List *list, uint64_t key);

/* Selects a row as the user's choice, clamping `index`. */
void list_choose(List *list, int64_t index);
bool list_choose_key(List *list, uint64_t key);

/* False if the action is not a movement. */
bool list_move(List *list, Action action);

/* Scrolls, taking the selection along only as far as it must. */
void list_scroll(List *list, int step);

/* The row drawn at a point of the screen, or -1. */
int64_t list_row_at(const List *list, int x, int y);

/* The column whose heading was drawn at a point, or NULL. */
const ColumnPlace *list_heading_at(const List *list, int x, int y);

void list_draw(List *list, Rect area, const ListLayout *layout);
