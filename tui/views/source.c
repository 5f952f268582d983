/* One function's source lines, with their costs. */
#include "table/listing/source.h"

#include "analysis/counts.h"
#include "table/calls.h"
#include "text/text.h"
#include "tui/views/views.h"

typedef struct {
	ProfileFrame place;
	Source *source;
} Listing;

static Rows *listing_rows(View *view)
{
	Listing *listing = view->state;

	source_free(listing->source);
	listing->source = source_new(view_selection(view), listing->place.function);
	return source_rows(listing->source);
}

static char *listing_label(const View *view, const Row *row, int width G_GNUC_UNUSED)
{
	return source_text(((const Listing *)view->state)->source, row);
}

static uint32_t listing_first_choice(const View *view)
{
	ProfileFrame place = ((const Listing *)view->state)->place;
	const Rows *rows = view->list.rows;

	for (uint32_t at = 0; place.line && at < rows->array->len; at++)
		if (rows_at(rows, at)->file == place.file && rows_at(rows, at)->line == place.line)
			return at;
	return rows_hottest(rows);
}

/* Follows the dearest call that the selected line makes to another function. */
static View *listing_open(const View *view)
{
	const Row *row = list_selected(&view->list);
	g_autoptr(Rows) callees = rows_callees_of(view_selection(view), row_place(row));

	for (uint32_t at = 0; at < callees->array->len; at++)
		if (rows_at(callees, at)->function != row->function)
			return function_view_new(view->model, row_place(rows_at(callees, at)));
	return NULL;
}

static char *listing_caption(const View *view)
{
	const Listing *listing = view->state;
	const Profile *profile = view->model->profile;
	const ProfileFile *file = profile_file(profile, source_file(listing->source));
	const ProfileModule *module =
	    profile_module(profile, profile_function(profile, listing->place.function)->module);
	g_autofree char *mapped = source_map_apply(view->model->filter.source_map, file->path);
	const Counted *counted =
	    counts_of_function(view_selection(view)->counts, listing->place.function);
	g_autofree char *caption = NULL;

	if (profile_module_is_kernel(module))
		caption = g_strdup(KERNEL_HAS_NO_SOURCE);
	else if (source_file(listing->source) == NO_FILE)
		caption = g_strconcat("No source lines", *module->advice ? ": " : "", module->advice, NULL);
	else if (!file->text && mapped)
		caption = g_strconcat("Cannot read ", mapped, NULL);
	else
		caption = g_strconcat(
		    text_base_name(file->path),
		    !file->text   ? " (text was not found; try --source-map)"
		    : file->stale ? " (newer than the program: lines may be off)"
		                  : "",
		    counted && counted->done & PROBE_LINES ? ": visits are counted, times are sampled" : "",
		    NULL);
	return text_printable(caption);
}

static void listing_free(void *state)
{
	source_free(((Listing *)state)->source);
	g_free(state);
}

static const ViewType source_type = {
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
	.first_choice = listing_first_choice,
	.open = listing_open,
	.caption = listing_caption,
	.free_state = listing_free,
};

View *source_view_new(Model *model, ProfileFrame place)
{
	return view_new(&source_type, model, g_memdup2(&(Listing){ .place = place }, sizeof(Listing)));
}
