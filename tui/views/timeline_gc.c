#include "tui/views/timeline_gc.h"

#include "analysis/gc.h"
#include "table/spans.h"
#include "text/text.h"

enum { PAUSES_MOST = 100 };

/* `to_ns` is 0 for the end. */
static bool touches(const ProfileCollections *row, int64_t from_ns, int64_t to_ns)
{
	return row->time_ns >= from_ns && (!to_ns || collections_start_ns(row) < to_ns);
}

static bool is_in_range(const ProfileCollections *row, const Filter *filter)
{
	return touches(row, filter->from_ns, filter->to_ns);
}

bool *gc_lane_mark_processes(const Selection *selection)
{
	const Profile *profile = selection->profile;
	g_autofree bool *passes = gc_mark_processes(selection);
	bool *marks = g_new0(bool, profile->processes->len);

	for (uint32_t i = 0; i < profile->collections->len; i++) {
		const ProfileCollections *row = profile_collections(profile, i);
		marks[row->process] |= passes[row->process] && is_in_range(row, &selection->filter);
	}
	return marks;
}

double *gc_lane_fill(const Profile *profile, uint32_t process, Slicing slicing)
{
	double *shares = g_new0(double, slicing.count);

	for (uint32_t i = 0; i < profile->collections->len; i++) {
		const ProfileCollections *row = profile_collections(profile, i);
		if (row->process != process || !touches(row, slicing.from_ns, slicing.to_ns))
			continue;
		int64_t start_ns = collections_start_ns(row);

		for (uint32_t slice = slicing_find(slicing, start_ns);
		     slice <= slicing_find(slicing, row->time_ns); slice++) {
			int64_t from_ns = slicing_start(slicing, slice),
			        to_ns = slicing_start(slicing, slice + 1);

			shares[slice] += (double)MAX(MIN(row->time_ns, to_ns) - MAX(start_ns, from_ns), 1) /
			                 (double)MAX(to_ns - from_ns, 1);
		}
	}
	return shares;
}

char *gc_lane_describe(const Profile *profile, uint32_t process, Slicing slicing, uint32_t slice)
{
	GcPauses sum = { 0 };

	for (uint32_t i = 0; i < profile->collections->len; i++) {
		const ProfileCollections *row = profile_collections(profile, i);
		if (row->process == process &&
		    touches(row, slicing_start(slicing, slice), slicing_start(slicing, slice + 1)))
			gc_pauses_add(&sum, gc_pauses_of_row(row));
	}
	return sum.count > 0 ? gc_describe_pauses(&sum) : g_strdup("no pause");
}

/* A row's key is its id in `collections`. */
static Rows *pause_rows(View *view)
{
	const Selection *selection = view_selection(view);
	const Profile *profile = selection->profile;
	g_autofree bool *passes = gc_mark_processes(selection);
	GcPauses *sum = view->state;
	Rows *rows = rows_new();

	*sum = gc_pauses_of(selection);
	for (uint32_t id = 0; id < profile->collections->len; id++) {
		const ProfileCollections *row = profile_collections(profile, id);
		if (!passes[row->process] || !is_in_range(row, &selection->filter))
			continue;
		rows_append(rows, (Row){ .key = id,
		                         .total = { (double)row->longest_least_ns, 0 },
		                         .kind = ROW_OTHER,
		                         .process = row->process,
		                         .start_ns = MAX(collections_start_ns(row), 0) });
		if (rows->array->len == 4 * PAUSES_MOST)
			spans_keep_longest(rows, PAUSES_MOST);
	}
	return spans_keep_longest(rows, PAUSES_MOST);
}

static char *pause_label(const View *view, const Row *row, int width G_GNUC_UNUSED)
{
	const Profile *profile = view->model->profile;
	const ProfileProcess *process = profile_process(profile, row->process);
	GcPauses pauses = gc_pauses_of_row(profile_collections(profile, row->key));
	g_autofree char *longest = gc_describe_longest(&pauses);
	g_autofree char *name = text_printable(process->name);

	return g_strdup_printf("%-19s %d %s", longest, process->pid, name);
}

static char *pauses_caption(const View *view)
{
	const GcPauses *sum = view->state;
	if (list_length(&view->list) == 0)
		return NULL;
	if (sum->count == 0)
		return g_strdup("GC: no pause ends in this range");
	g_autofree char *pauses = gc_describe_pauses(sum);

	return g_strdup_printf("GC: %s (%s)", pauses, sum->has_sampled ? "sampled" : "timed");
}

static bool pauses_handle(View *view, Action action)
{
	const Row *row = list_selected(&view->list);

	if (action != ACTION_ZOOM || !row)
		return false;
	const ProfileCollections *pause = profile_collections(view->model->profile, row->key);

	model_narrow_time(view->model, MAX(row->start_ns - pause->window_ns, 0), pause->time_ns + 1);
	view->list.chosen = true;
	return true;
}

static void *pauses_state_new(const View *view G_GNUC_UNUSED)
{
	return g_new0(GcPauses, 1);
}

const ViewType gc_pauses_pane = {
	.columns = { { COLUMN_START, 0 } },
	.label_heading = "Longest GC pauses",
	.if_empty = "",
	.hints = { { ACTION_ZOOM, "only this time" } },
	.rows = pause_rows,
	.label = pause_label,
	.caption = pauses_caption,
	.handle = pauses_handle,
	.new_state = pauses_state_new,
	.free_state = g_free,
};
