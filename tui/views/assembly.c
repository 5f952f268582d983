/* A function's disassembly, with each instruction's cost and the source between them. */
#include "table/listing/assembly.h"

#include "tui/views/views.h"

typedef struct {
	ProfileFrame place;
	Assembly *assembly;
} Code;

static Rows *code_rows(View *view)
{
	Code *code = view->state;

	assembly_free(code->assembly);
	code->assembly = assembly_new(view_selection(view), code->place.function, draw_ellipsis());
	return assembly_rows(code->assembly);
}

static char *code_label(const View *view, const Row *row, int width G_GNUC_UNUSED)
{
	return assembly_text(((const Code *)view->state)->assembly, row);
}

static Style code_style(const Row *row)
{
	return row->kind == ROW_INSTRUCTION ? STYLE_PLAIN : STYLE_STRONG;
}

/* The hottest instruction of the line that it was opened from, or else of all. */
static uint32_t code_first_choice(const View *view)
{
	ProfileFrame place = ((const Code *)view->state)->place;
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

static Lead follow(const View *view)
{
	const Row *row = list_selected(&view->list);

	return row ? assembly_follow(((const Code *)view->state)->assembly, view_selection(view), row)
	           : (Lead){ .kind = LEADS_NOWHERE };
}

static bool code_handle(View *view, Action action)
{
	if (action != ACTION_OPEN || follow(view).kind != LEADS_TO_ROW)
		return false;
	list_choose(&view->list, follow(view).index);
	return true;
}

static View *code_open(const View *view)
{
	Lead lead = follow(view);

	return lead.kind == LEADS_TO_FUNCTION
	           ? assembly_view_new(view->model, (ProfileFrame){ .function = lead.index })
	           : NULL;
}

static char *code_caption(const View *view)
{
	return view_function_caption(view, ((const Code *)view->state)->place.function);
}

static void code_free(void *state)
{
	assembly_free(((Code *)state)->assembly);
	g_free(state);
}

static const ViewType assembly_type = {
	.name = "Disassembly",
	.columns = { LISTING_COLUMNS },
	.amount_columns = (const ListColumn[]){ AMOUNT_LISTING_COLUMNS, { COLUMN_END, 0 } },
	.label_heading = "Disassembly",
	.blank_zeros = true,
	.scrolls_sideways = true,
	.if_empty = "No code: the function has no samples here, or its code was not saved.",
	.opened_by = ACTION_ANNOTATE,
	.hints = { { ACTION_OPEN, "follow" }, { ACTION_EDIT, "edit" } },
	.rows = code_rows,
	.label = code_label,
	.label_style = code_style,
	.first_choice = code_first_choice,
	.handle = code_handle,
	.open = code_open,
	.caption = code_caption,
	.free_state = code_free,
};

View *assembly_view_new(Model *model, ProfileFrame place)
{
	return view_new(&assembly_type, model, g_memdup2(&(Code){ .place = place }, sizeof(Code)));
}
