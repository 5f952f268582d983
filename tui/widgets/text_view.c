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

void text_view_add_each(View *view, const char *prefix, const GPtrArray *paragraphs)
{
	for (uint32_t i = 0; i < paragraphs->len; i++)
		text_view_add(view, "%s%s", prefix, (const char *)paragraphs->pdata[i]);
}

Rows *text_view_rows(View *view)
{
	Rows *rows = rows_new();

	g_ptr_array_set_size(view->text, 0);
	view->type->write_text(view);
	for (uint32_t i = 0; i < view->text->len; i++)
		rows_append(rows, (Row){ .key = i, .kind = ROW_OTHER });
	return rows;
}

char *text_view_label(const View *view, const Row *row, int width G_GNUC_UNUSED)
{
	return g_strdup(view->text->pdata[row->key]);
}
