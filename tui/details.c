/* The Details view: a function's full name and place, however long they are. */
#include "tui/view.h"

enum { TEXT_MARGIN = 4 };

typedef struct {
	Row subject;
	GStrv lines;
} Details;

static Rows *details_rows(View *view)
{
	static const ColumnId shown[] = { COLUMN_FUNCTION, COLUMN_PATH, COLUMN_FILE };
	Details *details = view->state;
	g_autoptr(GStrvBuilder) lines = g_strv_builder_new();
	Rows *rows = rows_new();

	for (size_t i = 0; i < G_N_ELEMENTS(shown); i++) {
		g_autofree char *text = cell_text(&view->model->cells, &details->subject, shown[i]);
		g_autoptr(GString) paragraph = g_string_new(text);

		if (!*text)
			continue;
		if (shown[i] == COLUMN_FILE && details->subject.line)
			g_string_append_printf(paragraph, ":%u", details->subject.line);
		g_auto(GStrv) wrapped = draw_wrap(paragraph->str, view->width - TEXT_MARGIN);
		if (i > 0)
			g_strv_builder_add(lines, "");
		for (char **line = wrapped; *line; line++)
			g_strv_builder_add(lines, *line);
	}
	g_strfreev(details->lines);
	details->lines = g_strv_builder_end(lines);
	for (uint32_t i = 0; details->lines[i]; i++)
		g_array_append_vals(rows->array, &(Row){ .key = i }, 1);
	return rows;
}

static char *details_label(const View *view, const Row *row, int width G_GNUC_UNUSED)
{
	return g_strdup(((const Details *)view->state)->lines[row->key]);
}

static void details_free(void *state)
{
	g_strfreev(((Details *)state)->lines);
	g_free(state);
}

static const ViewType details_type = {
	.name = "Details",
	.label_heading = "Full name, module and source file",
	.is_prose = true,
	.hints = { { REQUEST_BACK, "back" }, { REQUEST_PAGE_DOWN, "more" }, { REQUEST_QUIT, "quit" } },
	.rows = details_rows,
	.label = details_label,
	.free_state = details_free,
};

View *details_view_new(const Model *model, const Row *row)
{
	Details *details = g_new0(Details, 1);

	details->subject = *row;
	return view_new(&details_type, model, details);
}
