/* The help screen: the keys, and in full the notes for which the header has no room. */
#include "tui/view.h"

enum { TEXT_MARGIN = 4 };

static void add_wrapped(GPtrArray *lines, const char *text, int width)
{
	g_auto(GStrv) wrapped = draw_wrap(text, width);

	for (char **line = wrapped; *line; line++)
		g_ptr_array_add(lines, g_strdup(*line));
}

static Rows *help_rows(View *view)
{
	const GPtrArray *warnings = view->model->summary->warnings;
	GPtrArray *lines = view->state;
	Rows *rows = rows_new();

	g_ptr_array_set_size(lines, 0);
	for (uint32_t i = 0; i < warnings->len; i++) {
		g_autofree char *note = g_strconcat("Note: ", warnings->pdata[i], NULL);
		add_wrapped(lines, note, view->width - TEXT_MARGIN);
	}
	if (warnings->len > 0)
		g_ptr_array_add(lines, g_strdup(""));
	for (const Binding *key = bindings + 1; key < bindings + REQUEST_COUNT; key++) {
		g_autofree char *names = g_strjoin(" ", key->name, key->other_names, NULL);
		g_ptr_array_add(lines, g_strdup_printf("%-15s %s", names, key->help));
	}
	g_ptr_array_add(lines, g_strdup(""));
	add_wrapped(lines,
	            "Self is the time spent in a function's own code. Total adds what it calls, and "
	            "counts a sample once however deep it recurses.",
	            view->width - TEXT_MARGIN);
	for (uint32_t i = 0; i < lines->len; i++)
		g_array_append_vals(rows->array, &(Row){ .key = i }, 1);
	return rows;
}

static char *help_label(const View *view, const Row *row, int width G_GNUC_UNUSED)
{
	return g_strdup(((const GPtrArray *)view->state)->pdata[row->key]);
}

const ViewType help_view_type = {
	.name = "Help",
	.label_heading = "Help",
	.is_prose = true,
	.hints = { { REQUEST_BACK, "back" },
	           { REQUEST_PAGE_DOWN, "more" },
	           { REQUEST_SEARCH, "search" } },
	.rows = help_rows,
	.label = help_label,
	.free_state = (GDestroyNotify)g_ptr_array_unref,
};

View *help_view_new(const Model *model)
{
	return view_new(&help_view_type, model, g_ptr_array_new_with_free_func(g_free));
}
