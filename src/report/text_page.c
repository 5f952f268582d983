#include "report/text_page.h"

#include "text/text.h"

/* One long name should not push every row to the right; it overflows its column instead. */
enum { COLUMN_WIDTH_MAX = 32 };

TextPage text_page_init(FILE *out, const Selection *selection)
{
	bool unicode = g_get_charset(NULL);
	Names *names = names_new(unicode);

	names_update(names, selection->profile);
	return (TextPage){ out, names, { selection, names, .unicode = unicode }, UINT32_MAX };
}

void text_page_clear(TextPage *page)
{
	names_free(page->names);
}

static char *format_cell(const CellContext *context, const Row *row, ColumnId column)
{
	if (!row)
		return g_strdup(column_info(column)->heading);
	return (context->texts ? cell_format_in_listing : cell_format)(context, row, column);
}

/* A NULL row stands for the headings. */
static void write_row(const TextPage *page, const Row *row, const ColumnId *ids, const int *widths)
{
	g_autoptr(GString) line = g_string_new(NULL);

	for (size_t i = 0; ids[i]; i++) {
		g_autofree char *cell = format_cell(&page->cells, row, ids[i]);
		int padding = MAX(widths[i] - text_width(cell), 0);
		int before = column_info(ids[i])->type == CELL_TEXT ? 0 : padding;
		g_string_append_printf(line, "%*s%s%*s  ", before, "", cell, padding - before, "");
	}
	fprintf(page->out, "%s\n", g_strchomp(line->str));
}

void text_page_write_table(const TextPage *page, const Rows *rows, const ColumnId *ids)
{
	uint32_t count = MIN(rows->array->len, page->limit);
	int widths[REPORT_COLUMNS_MAX] = { 0 };

	for (size_t i = 0; ids[i] && (ids[i + 1] || column_info(ids[i])->type != CELL_TEXT); i++) {
		widths[i] = text_width(column_info(ids[i])->heading);
		for (uint32_t at = 0; at < count; at++) {
			g_autofree char *cell = cell_format(&page->cells, rows_at(rows, at), ids[i]);
			widths[i] = CLAMP(text_width(cell), widths[i], COLUMN_WIDTH_MAX);
		}
	}
	write_row(page, NULL, ids, widths);
	for (uint32_t at = 0; at < count; at++)
		write_row(page, rows_at(rows, at), ids, widths);
}

void text_page_write_lines(const TextPage *page, const char *prefix, const GPtrArray *lines)
{
	for (uint32_t i = 0; i < lines->len; i++)
		fprintf(page->out, "%s%s\n", prefix, (const char *)lines->pdata[i]);
}
