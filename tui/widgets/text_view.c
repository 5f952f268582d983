#include "tui/widgets/text_view.h"

enum { TEXT_MARGIN = 3 };

void text_view_add(View *view, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	g_autofree char *paragraph = g_strdup_vprintf(format, args);
	va_end(args);
	g_auto(GStrv) lines = draw_wrap(paragraph, view->width - TEXT_MARGIN);
	for (char **line = lines; *line; line++)
		g_ptr_array_add(view->text, g_strdup(*line));
}

Rows *text_view_rows(View *view)
{
	Rows *rows = rows_new();

	if (list_length(&view->list) > 0)
		g_ptr_array_remove_range(view->text, 0, list_length(&view->list));
	for (uint32_t i = 0; i < view->text->len; i++)
		g_array_append_vals(rows->array, &(Row){ .key = i, .kind = ROW_OTHER }, 1);
	return rows;
}

char *text_view_label(const View *view, const Row *row, int width G_GNUC_UNUSED)
{
	return g_strdup(view->text->pdata[row->key]);
}
