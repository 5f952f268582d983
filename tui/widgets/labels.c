#include "tui/widgets/labels.h"

#include "table/calls.h"
#include "text/text.h"
#include "tui/model/row_place.h"

#define GAP "   "
enum { NAME_ROOM = 26 };

char *label_function(const View *view, const Row *row, int width)
{
	g_autofree char *probe =
	    row->kind == ROW_PROBE ? cell_text(view_cells(view), row, COLUMN_FUNCTION) : NULL;

	return draw_fit_name(probe ? probe : names_get(view->model->names, row->function), width);
}

char *label_line(const View *view, const Row *row, int width)
{
	g_autofree char *place = cell_format(view_cells(view), row, COLUMN_PLACE);
	g_autofree char *name = label_function(view, row, width - text_width(place) - 2);

	return row->line ? g_strconcat(place, "  ", name, NULL) : g_steal_pointer(&name);
}

/* Indents from the shallowest row on screen; a row that is still too deep gives its depth. */
char *label_tree(const View *view, const Row *row, int width)
{
	const List *list = &view->list;
	uint32_t shallowest = row->depth, deepest = row->depth,
	         room = (uint32_t)MAX(width - NAME_ROOM, 0);

	for (uint32_t at = list->top; at < MIN(list->top + list->page, list_length(list)); at++) {
		shallowest = MIN(shallowest, rows_at(list->rows, at)->depth);
		deepest = MAX(deepest, rows_at(list->rows, at)->depth);
	}
	uint32_t indent = (row->depth - shallowest) * (2 * (deepest - shallowest) <= room ? 2 : 1);
	GString *label = g_string_new(NULL);
	g_string_printf(label, "%*s%s ", (int)MIN(indent, room), "", label_fold_mark(row->fold));
	if (indent > room)
		g_string_append_printf(label, "[%u] ", row->depth);
	g_autofree char *name = label_function(view, row, width - text_width(label->str));
	return g_string_free(g_string_append(label, name), FALSE);
}

char *label_cell(const View *view, const Row *row, int width G_GNUC_UNUSED)
{
	return cell_format(view_cells(view), row, view->type->label_column);
}

char *label_activity(const View *view, const Row *row, int width G_GNUC_UNUSED)
{
	g_autofree char *doing = cell_text(view_cells(view), row, COLUMN_ACTIVITY);
	g_autofree char *stack = cell_text(view_cells(view), row, COLUMN_SHORT_STACK);

	return g_strdup_printf("%s in %s", doing, stack);
}

const char *label_fold_mark(Fold fold)
{
	static const char *const marks[][2] = {
		[FOLD_NONE] = { " ", " " }, [FOLD_CLOSED] = { "+", "▸" }, [FOLD_OPEN] = { "-", "▾" }
	};

	return marks[fold][draw_unicode()];
}

static void append_cell(GString *text, const CellContext *cells, const Row *row, ColumnId column)
{
	g_autofree char *cell = cell_format(cells, row, column);

	g_string_append_printf(text, "%s%s", text->len && *cell ? GAP : "", cell);
}

/* A line number that is cut would be a wrong one, so the place is whole or absent. */
static void append_place(GString *text, const CellContext *cells, const Row *row, int width)
{
	g_autofree char *path = cell_text(cells, row, COLUMN_FILE);
	g_autofree char *whole =
	    row->line ? g_strdup_printf(GAP "%s:%u", path, row->line) : g_strconcat(GAP, path, NULL);
	g_autofree char *place = cell_text(cells, row, COLUMN_PLACE);
	int room = width - text_width(text->str);

	if (text_width(whole) <= room)
		g_string_append(text, whole);
	else if (text_width(GAP) + text_width(place) <= room)
		append_cell(text, cells, row, COLUMN_PLACE);
}

char *label_in_full(const CellContext *cells, const Row *row, int width)
{
	static const ColumnId shown[ROW_OTHER + 1][4] = {
		[ROW_FUNCTION] = { COLUMN_FUNCTION, COLUMN_MODULE },
		[ROW_LINE] = { COLUMN_FUNCTION, COLUMN_MODULE },
		[ROW_FILE] = { COLUMN_FILE_NAME },
		[ROW_MODULE] = { COLUMN_PATH, COLUMN_SYMBOLS, COLUMN_ADVICE },
		[ROW_THREAD] = { COLUMN_NAME, COLUMN_TID, COLUMN_COMMAND },
		[ROW_WAIT_OBJECT] = { COLUMN_OBJECT_NAME, COLUMN_HANDLE },
		[ROW_WAIT_SITE] = { COLUMN_SHORT_STACK },
		[ROW_HOLDER] = { COLUMN_SHORT_STACK },
		[ROW_INSTRUCTION] = { COLUMN_FUNCTION, COLUMN_MODULE },
		[ROW_STALL] = { COLUMN_NAME, COLUMN_SHORT_STACK },
		[ROW_PROBE] = { COLUMN_SHORT_NAME, COLUMN_MODULE },
		[ROW_SPAN] = { COLUMN_PROBED, COLUMN_NAME, COLUMN_MOSTLY },
	};
	g_autofree char *name = row_has_function(row) ? cell_text(cells, row, COLUMN_FUNCTION) : NULL;

	/* Cut at the edge of the screen, a long C++ name would end before the method. */
	if (shown[row->kind][0] == COLUMN_FUNCTION && text_width(name) > width)
		return draw_fit_name(name, width);
	GString *text = g_string_new(NULL);

	bool is_known = row->kind != ROW_HOLDER || row_has_function(row);
	for (const ColumnId *column = shown[row->kind]; is_known && *column; column++)
		append_cell(text, cells, row, *column);
	if (shown[row->kind][0] == COLUMN_FUNCTION)
		append_place(text, cells, row, width);
	return g_string_free(text, FALSE);
}

static char *row_describe_cost(const CellContext *cells, const Row *row)
{
	g_autofree char *self_pct = cell_format(cells, row, COLUMN_SELF_PCT);
	g_autofree char *self = cell_format(cells, row, COLUMN_SELF);
	g_autofree char *total_pct = cell_format(cells, row, COLUMN_TOTAL_PCT);
	g_autofree char *total = cell_format(cells, row, COLUMN_TOTAL);

	return g_strdup_printf("self %s (%s), total %s (%s)", self_pct, self, total_pct, total);
}

char *label_selection_with_cost(const View *view)
{
	const Row *row = list_selected(&view->list);
	if (!row)
		return NULL;
	g_autofree char *cost = row_describe_cost(view_cells(view), row);
	g_autofree char *rest =
	    label_in_full(view_cells(view), row, view->width - 1 - text_width(cost) - text_width(GAP));

	return g_strconcat(cost, GAP, rest, NULL);
}

char *label_subject_with_cost(const View *view)
{
	Row row = row_tally_function(view_selection(view), view->subject.function);
	g_autofree char *cost = row_describe_cost(view_cells(view), &row);
	g_autofree char *name = label_function(view, &row, view->width - text_width(cost) - 3);

	if (text_width(name) + text_width(cost) + 3 > view->width)
		return g_strconcat(cost, GAP, name, NULL);
	return g_strconcat(name, ": ", cost, NULL);
}
