/* The disassembly of the subject's function, with each instruction's cost and the source lines. */
#include "table/listing/assembly.h"
#include "tui/model/row_place.h"
#include "tui/views/source.h"
#include "tui/views/views.h"
#include "tui/widgets/labels.h"

/* The view's state is the Assembly. */
static Rows *listing_rows(View *view)
{
	assembly_free(view->state);
	view->state = assembly_new(view_selection(view), view->subject.function, draw_ellipsis());
	return assembly_rows(view->state);
}

static char *listing_label(const View *view, const Row *row, int width G_GNUC_UNUSED)
{
	return assembly_text(view->state, row);
}

static Style listing_style(const Row *row)
{
	return row->kind == ROW_INSTRUCTION ? STYLE_PLAIN : STYLE_STRONG;
}

/* The hottest instruction of the line that the view was opened from, or else of the function. */
static uint32_t listing_default_row(const View *view)
{
	ProfileFrame place = row_place(&view->subject);
	const Rows *rows = view->list.rows;
	const Row *best = NULL;

	for (uint32_t at = 0; place.line && at < rows->array->len; at++) {
		const Row *row = rows_at(rows, at);
		if (row->kind == ROW_INSTRUCTION && row->file == place.file && row->line == place.line &&
		    (!best || cost_order(row->total, best->total) < 0))
			best = row;
	}
	return best ? (uint32_t)(best - rows_at(rows, 0)) : rows_hottest(rows);
}

static JumpTarget follow(const View *view)
{
	const Row *row = list_selected(&view->list);

	return row ? assembly_follow(view->state, view_selection(view), row)
	           : (JumpTarget){ .kind = JUMP_TO_NOTHING };
}

static bool listing_handle(View *view, Action action)
{
	if (action != ACTION_OPEN || follow(view).kind != JUMP_TO_ROW)
		return false;
	list_choose(&view->list, follow(view).index);
	return true;
}

static Link listing_link(const View *view, const Row *row G_GNUC_UNUSED)
{
	JumpTarget target = follow(view);

	return target.kind == JUMP_TO_FUNCTION
	           ? (Link){ { .kind = ROW_FUNCTION, .function = target.index }, &assembly_view }
	           : NO_LINK;
}

const ViewType assembly_view = {
	.columns = { LISTING_COLUMNS },
	.amount_columns = (const ListColumn[]){ AMOUNT_LISTING_COLUMNS, { COLUMN_END, 0 } },
	.label_heading = "Disassembly",
	.blank_zeros = true,
	.scrolls_sideways = true,
	.if_empty = "No code: the function has no samples here, or its code was not saved.",
	.opened_by = ACTION_ANNOTATE,
	.hints = { { ACTION_OPEN, "follow" }, { ACTION_EDIT, "edit" } },
	.rows = listing_rows,
	.label = listing_label,
	.label_style = listing_style,
	.default_row = listing_default_row,
	.handle = listing_handle,
	.link = listing_link,
	.caption = label_subject_with_cost,
	.free_state = (GDestroyNotify)assembly_free,
};
