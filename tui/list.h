/* The one widget that selects, scrolls and paints rows. */
#pragma once

#include "analysis/columns.h"
#include "tui/draw.h"
#include "tui/keys.h"

enum { LIST_COLUMNS_MAX = 12 };

typedef struct {
	Rows *rows;
	uint32_t selected, top;
	uint32_t page; /* rows on screen */
	bool chosen;   /* the user has picked a row, which stays selected as the rows change */
} List;

typedef struct {
	ColumnId id;
	int screen_width; /* shown on screens at least this wide */
} ListColumn;

typedef struct {
	const CellContext *cells;
	const ListColumn *columns; /* ends with COLUMN_END; the label follows them */
	const char *label_heading;
	char *(*label)(const Row *row, int width, const void *data);
	const void *data;
	bool blank_zeros;
} ListLayout;

/* Takes `rows`. Selects the chosen row again, at the same height; false if there is none. */
bool list_set_rows(List *list, Rows *rows);
void list_clear(List *list);

uint32_t list_length(const List *list);

/* NULL if the list is empty. */
const Row *list_selected(const List *list);

/* Chooses a row, clamping `index`. */
void list_choose(List *list, int64_t index);
bool list_choose_key(List *list, uint64_t key);

/* False if the request is not a movement. */
bool list_move(List *list, Request request);

void list_draw(List *list, Area area, const ListLayout *layout);
