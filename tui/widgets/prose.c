#include "tui/widgets/prose.h"

enum { TEXT_MARGIN = 3 };

View *prose_view_new(const ViewType *type, Model *model, const Row *subject)
{
	Prose *prose = g_new(Prose, 1);

	*prose = (Prose){ subject ? *subject : (Row){ 0 }, g_ptr_array_new_with_free_func(g_free) };
	return view_new(type, model, prose);
}

void prose_add(View *view, const char *format, ...)
{
	Prose *prose = view->state;
	va_list args;

	va_start(args, format);
	g_autofree char *paragraph = g_strdup_vprintf(format, args);
	va_end(args);
	g_auto(GStrv) lines = draw_wrap(paragraph, view->width - TEXT_MARGIN);
	for (char **line = lines; *line; line++)
		g_ptr_array_add(prose->lines, g_strdup(*line));
}

Rows *prose_rows(View *view)
{
	Prose *prose = view->state;
	Rows *rows = rows_new();

	if (list_length(&view->list) > 0)
		g_ptr_array_remove_range(prose->lines, 0, list_length(&view->list));
	for (uint32_t i = 0; i < prose->lines->len; i++)
		g_array_append_vals(rows->array, &(Row){ .key = i, .kind = ROW_OTHER }, 1);
	return rows;
}

char *prose_label(const View *view, const Row *row, int width G_GNUC_UNUSED)
{
	return g_strdup(((const Prose *)view->state)->lines->pdata[row->key]);
}

void prose_free(void *state)
{
	g_ptr_array_unref(((Prose *)state)->lines);
	g_free(state);
}
