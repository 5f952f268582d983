#include "tui/views/source.h"

#include "table/listing/source.h"

#include "analysis/counts.h"
#include "table/calls.h"
#include "text/text.h"
#include "tui/model/row_place.h"

/* The view's state is the Source. */
static Rows *listing_rows(View *view)
{
	source_free(view->state);
	view->state = source_new(view_selection(view), view->subject.function);
	return source_rows(view->state);
}

static char *listing_label(const View *view, const Row *row, int width G_GNUC_UNUSED)
{
	return source_text(view->state, row);
}

static uint32_t listing_default_row(const View *view)
{
	ProfileFrame place = row_place(&view->subject);
	const Rows *rows = view->list.rows;

	for (uint32_t at = 0; place.line && at < rows->array->len; at++)
		if (rows_at(rows, at)->file == place.file && rows_at(rows, at)->line == place.line)
			return at;
	return rows_hottest(rows);
}

/* Follows the most expensive call that the selected line makes to another function. */
static Link listing_link(const View *view, const Row *row)
{
	g_autoptr(Rows) callees = rows_callees_of(view_selection(view), row_place(row));

	for (uint32_t at = 0; at < callees->array->len; at++)
		if (rows_at(callees, at)->function != row->function)
			return (Link){ .row = *rows_at(callees, at) };
	return NO_LINK;
}

static char *listing_caption(const View *view)
{
	const Source *source = view->state;
	const Profile *profile = view->model->profile;
	const ProfileFile *file = profile_file(profile, source->file);
	const ProfileModule *module =
	    profile_module(profile, profile_function(profile, view->subject.function)->module);
	g_autofree char *mapped = source_map_apply(view->model->filter.source_map, file->path);
	const CountedFunction *counted =
	    counts_of_function(view_selection(view)->counts, view->subject.function);
	const char *remark = !file->text   ? source_explain_missing(file)
	                     : file->stale ? "newer than the program: lines may be off"
	                                   : NULL;
	g_autofree char *caption = NULL;

	if (profile_module_is_kernel(module))
		caption = g_strdup(KERNEL_HAS_NO_SOURCE);
	else if (source->file == NO_FILE)
		caption = g_strconcat("No source lines", *module->advice ? ": " : "", module->advice, NULL);
	else if (!file->text && !file->differs && mapped)
		caption = g_strconcat("Cannot read ", mapped, NULL);
	else
		caption = g_strconcat(
		    text_base_name(file->path), remark ? " (" : "", remark ? remark : "", remark ? ")" : "",
		    counted && counted->done & PROBE_LINES ? ": visits are counted, times are sampled" : "",
		    NULL);
	return text_printable(caption);
}

const ViewType source_pane = {
	.columns = { LISTING_COLUMNS,
	             { COLUMN_VISITS, 30 },
	             { COLUMN_PER_VISIT, 70 },
	             { COLUMN_LINE, 0 } },
	.amount_columns =
	    (const ListColumn[]){
	        AMOUNT_LISTING_COLUMNS, { COLUMN_VISITS, 30 }, { COLUMN_LINE, 0 }, { COLUMN_END, 0 } },
	.label_heading = "Source",
	.blank_zeros = true,
	.scrolls_sideways = true,
	.hints = { { ACTION_OPEN, "callee" } },
	.rows = listing_rows,
	.label = listing_label,
	.default_row = listing_default_row,
	.link = listing_link,
	.caption = listing_caption,
	.free_state = (GDestroyNotify)source_free,
};
