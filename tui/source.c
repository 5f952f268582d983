/* The Source view: one function's lines with their hits. */
#include "analysis/source.h"

#include "analysis/text.h"
#include "tui/view.h"

enum { SCROLL_STEP = 16, SCROLL_MAX = 2000 };

typedef struct {
	uint32_t function;
	Source *source;
	int scroll; /* columns hidden at the left */
} Listing;

static Rows *listing_rows(View *view)
{
	Listing *listing = view->state;

	source_free(listing->source);
	listing->source = source_new(view->model->selection, listing->function);
	return source_rows(listing->source);
}

static char *listing_label(const View *view, const Row *row, int width)
{
	const Listing *listing = view->state;
	g_autofree char *text = source_text(listing->source, row);

	return g_strdup(draw_skip(text, width == WHOLE_LABEL ? 0 : listing->scroll));
}

/* The hottest line by self cost, unless the function's time goes mostly into its calls. */
static uint32_t listing_first_choice(const View *view)
{
	const Rows *rows = view->list.rows;
	uint32_t by_self = 0, by_total = 0;
	double self_ns = 0;

	if (rows->array->len == 0)
		return 0;
	for (uint32_t at = 0; at < rows->array->len; at++) {
		const Row *row = rows_at(rows, at);
		self_ns += row->self.ns;
		if (cost_order(row->self, rows_at(rows, by_self)->self) < 0)
			by_self = at;
		if (cost_order(row->total, rows_at(rows, by_total)->total) < 0)
			by_total = at;
	}
	return 2 * self_ns > rows_at(rows, by_total)->total.ns ? by_self : by_total;
}

static bool listing_handle(View *view, Request request)
{
	Listing *listing = view->state;

	if (request != REQUEST_LEFT && request != REQUEST_RIGHT)
		return false;
	listing->scroll += request == REQUEST_LEFT ? -SCROLL_STEP : SCROLL_STEP;
	listing->scroll = CLAMP(listing->scroll, 0, SCROLL_MAX);
	return true;
}

/* Follows the dearest call that the selected line makes to another function. */
static View *listing_open(const View *view)
{
	const Selection *selection = view->model->selection;
	const Row *row = list_selected(&view->list);
	uint32_t count = selection->profile->functions->len, elsewhere = count, best = row->function;
	g_autofree uint32_t *keys = g_new0(uint32_t, selection->node_count);

	for (uint32_t at = 1; at < selection->node_count; at++) {
		const StackNode *node = &selection->nodes[at];
		const ProfileFrame *call = &selection->nodes[node->parent].frame;
		bool from_here = node->parent && call->function == row->function &&
		                 call->file == row->file && call->line == row->line;
		keys[at] =
		    from_here && node->frame.function != row->function ? node->frame.function : elsewhere;
	}
	g_autofree Tally *callees = selection_tally(selection, keys, count + 1);
	for (uint32_t id = 0; id < count; id++)
		if (cost_order(callees[id].total, callees[best].total) < 0)
			best = id;
	return best == row->function ? NULL : source_view_new(view->model, best);
}

static char *listing_caption(const View *view)
{
	const Listing *listing = view->state;
	const Profile *profile = view->model->profile;
	const ProfileFile *file = profile_file(profile, source_file(listing->source));
	const ProfileModule *module =
	    profile_module(profile, profile_function(profile, listing->function)->module);
	g_autofree char *name =
	    draw_fit_name(names_get(view->model->names, listing->function), view->width / 2);
	g_autofree char *mapped = source_map_apply(view->model->filter.source_map, file->path);
	g_autoptr(GString) caption = g_string_new(name);

	if (source_file(listing->source) == NO_FILE)
		g_string_append_printf(caption, " has no source lines%s%s", *module->advice ? ": " : "",
		                       module->advice);
	else if (!file->text && mapped)
		g_string_append_printf(caption, ": cannot read %s", mapped);
	else if (!file->text)
		g_string_append_printf(caption, " in %s (text was not found; try --source-map)",
		                       text_base_name(file->path));
	else
		g_string_append_printf(caption, " in %s%s", text_base_name(file->path),
		                       file->stale ? " (newer than the program: lines may be off)" : "");
	return text_printable(caption->str);
}

static void listing_free(void *state)
{
	source_free(((Listing *)state)->source);
	g_free(state);
}

static const ViewType source_type = {
	.name = "Source",
	.columns = { { COLUMN_SELF_PCT, 0 },
	             { COLUMN_SELF, 100 },
	             { COLUMN_SELF_SAMPLES, 50 },
	             { COLUMN_TOTAL_PCT, 40 },
	             { COLUMN_TOTAL, 120 },
	             { COLUMN_TOTAL_SAMPLES, 120 },
	             { COLUMN_LINE, 0 } },
	.label_heading = "Source",
	.blank_zeros = true,
	.hints = { { REQUEST_BACK, "back" },
	           { REQUEST_OPEN, "callee" },
	           { REQUEST_SEARCH, "search" },
	           { REQUEST_METRIC, "metric" },
	           { REQUEST_HELP, "help" },
	           { REQUEST_QUIT, "quit" } },
	.rows = listing_rows,
	.label = listing_label,
	.first_choice = listing_first_choice,
	.handle = listing_handle,
	.open = listing_open,
	.caption = listing_caption,
	.free_state = listing_free,
};

View *source_view_new(const Model *model, uint32_t function)
{
	Listing *listing = g_new0(Listing, 1);

	listing->function = function;
	return view_new(&source_type, model, listing);
}
