/* The full name, module and source file of the subject's function, however long they are. */
#include "tui/views/views.h"
#include "tui/widgets/text_view.h"

static void write_details(View *view)
{
	static const ColumnId shown[] = { COLUMN_FUNCTION, COLUMN_PATH, COLUMN_FILE };
	const Row *subject = &view->subject;

	for (size_t i = 0; i < G_N_ELEMENTS(shown); i++) {
		g_autofree char *text = cell_text(view_cells(view), subject, shown[i]);
		if (!*text)
			continue;
		if (i > 0)
			text_view_add(view, " ");
		if (shown[i] == COLUMN_FILE && subject->line)
			text_view_add(view, "%s:%u", text, subject->line);
		else
			text_view_add(view, "%s", text);
	}
}

const ViewType details_view = {
	TEXT_VIEW,
	.opened_by = ACTION_DETAILS,
	.label_heading = "Full name, module and source file",
	.hints = { { ACTION_PAGE_DOWN, "more" } },
	.write_text = write_details,
};
