/* The Details view: a function's full name and place, however long they are. */
#include "tui/views/views.h"
#include "tui/widgets/prose.h"

static Rows *details_rows(View *view)
{
	static const ColumnId shown[] = { COLUMN_FUNCTION, COLUMN_PATH, COLUMN_FILE };
	const Row *subject = &((const Prose *)view->state)->subject;

	for (size_t i = 0; i < G_N_ELEMENTS(shown); i++) {
		g_autofree char *text = cell_text(view_cells(view), subject, shown[i]);
		if (!*text)
			continue;
		if (i > 0)
			prose_add(view, " ");
		if (shown[i] == COLUMN_FILE && subject->line)
			prose_add(view, "%s:%u", text, subject->line);
		else
			prose_add(view, "%s", text);
	}
	return prose_rows(view);
}

static const ViewType details_type = {
	PROSE_VIEW,
	.name = "Details",
	.opened_by = ACTION_DETAILS,
	.label_heading = "Full name, module and source file",
	.hints = { { ACTION_PAGE_DOWN, "more" } },
	.rows = details_rows,
};

View *details_view_new(Model *model, const Row *row)
{
	return prose_view_new(&details_type, model, row);
}
