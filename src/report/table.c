#include "report/table.h"

#include <math.h>
#include <string.h>

#include "text/text.h"

/* One long name should not push every row to the right; it overflows its column instead. */
enum { COLUMN_WIDTH_MAX = 32 };

static char *format_cell(const CellContext *context, const Row *row, ColumnId column)
{
	if (!row)
		return g_strdup(column_info(column)->heading);
	if (context->texts && cell_is_idle(context, row, column))
		return g_strdup("");
	return cell_format(context, row, column);
}

/* The headings, for a NULL row. */
static void write_row(FILE *out, const CellContext *context, const Row *row, const ColumnId *ids,
                      const int *widths)
{
	g_autoptr(GString) line = g_string_new(NULL);

	for (size_t i = 0; ids[i]; i++) {
		g_autofree char *cell = format_cell(context, row, ids[i]);
		int padding = MAX(widths[i] - text_width(cell), 0);
		int before = column_info(ids[i])->type == CELL_TEXT ? 0 : padding;
		g_string_append_printf(line, "%*s%s%*s  ", before, "", cell, padding - before, "");
	}
	fprintf(out, "%s\n", g_strchomp(line->str));
}

void table_write(FILE *out, const CellContext *context, const Rows *rows, const ColumnId *ids,
                 uint32_t limit)
{
	uint32_t count = MIN(rows->array->len, limit);
	int widths[VIEW_COLUMNS_MAX] = { 0 };

	for (size_t i = 0; ids[i] && (ids[i + 1] || column_info(ids[i])->type != CELL_TEXT); i++) {
		widths[i] = text_width(column_info(ids[i])->heading);
		for (uint32_t at = 0; at < count; at++) {
			g_autofree char *cell = cell_format(context, rows_at(rows, at), ids[i]);
			widths[i] = CLAMP(text_width(cell), widths[i], COLUMN_WIDTH_MAX);
		}
	}
	write_row(out, context, NULL, ids, widths);
	for (uint32_t at = 0; at < count; at++)
		write_row(out, context, rows_at(rows, at), ids, widths);
}

void csv_write_text(FILE *out, const char *text)
{
	/* A spreadsheet would run such a cell as a formula. */
	bool formula = *text && strchr("=+-@", *text);
	bool quoted = strpbrk(text, ",\"");

	fprintf(out, "%s%s", quoted ? "\"" : "", formula ? "'" : "");
	for (; *text; text++) {
		if (*text == '"')
			fputc('"', out);
		fputc(*text, out);
	}
	fputs(quoted ? "\"" : "", out);
}

json_t *json_whole(double number)
{
	return fabs(number) < 0x1p63 ? json_integer(llround(number)) : json_real(number);
}

json_t *json_printable(const char *text)
{
	g_autofree char *shown = text_printable(text);

	return json_string(shown);
}

void json_write_and_free(FILE *out, json_t *value)
{
	json_dumpf(value, out, JSON_REAL_PRECISION(15));
	json_decref(value);
}
