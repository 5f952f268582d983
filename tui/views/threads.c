/* The list of all threads, whichever the filter picks, with keys to pick them. */
#include "profile/pattern.h"
#include "tui/views/views.h"
#include "tui/widgets/labels.h"

typedef struct {
	Filter filter; /* the model's, without its choice of threads and its thresholds */
	Analysis *analysis;
} ThreadsState;

static Rows *threads_rows(View *view)
{
	ThreadsState *threads = view->state;

	analysis_free(threads->analysis);
	filter_clear(&threads->filter);
	threads->filter =
	    filter_copy(&model_analysis(view->model, view_metric(view))->selection->filter);
	g_clear_pointer(&threads->filter.threads, g_strfreev);
	threads->filter.min_count = 0;
	threads->filter.min_percent = 0;
	threads->analysis = analysis_new(view->model, &threads->filter);
	return rows_sort(rows_threads(view_selection(view)), view_cells(view), view->order);
}

static const Analysis *threads_analysis(const View *view)
{
	return ((const ThreadsState *)view->state)->analysis;
}

static bool is_picked(const BrowserModel *model, uint32_t id)
{
	const ProfileThread *thread = profile_thread(model->profile, id);

	for (char **pattern = model->filter.threads; pattern && *pattern; pattern++)
		if (pattern_matches_thread(*pattern, thread))
			return true;
	return false;
}

static char *threads_label(const View *view, const Row *row, int width)
{
	g_autofree char *name = label_cell(view, row, width);

	return g_strconcat(is_picked(view->model, row->thread) ? "[x] " : "[ ] ", name, NULL);
}

static bool threads_handle(View *view, Action action)
{
	const Row *row = list_selected(&view->list);

	if (!row || (action != ACTION_TOGGLE && action != ACTION_OPEN))
		return false;
	model_toggle_thread(view->model, row->thread, action == ACTION_OPEN);
	view->list.chosen = true;
	view->closing = action == ACTION_OPEN;
	return true;
}

static void *threads_new(const View *view G_GNUC_UNUSED)
{
	return g_new0(ThreadsState, 1);
}

static void threads_free(void *state)
{
	ThreadsState *threads = state;

	analysis_free(threads->analysis);
	filter_clear(&threads->filter);
	g_free(threads);
}

const ViewType threads_view = {
	.columns = { { COLUMN_TOTAL_PCT, 0 },
	             { COLUMN_TOTAL, 100 },
	             { COLUMN_RUNNING, 50 },
	             { COLUMN_RUNNABLE, 70 },
	             { COLUMN_BLOCKED, 60 },
	             { COLUMN_PID, 110 },
	             { COLUMN_PROCESS, 110 },
	             { COLUMN_TID, 30 } },
	.label_heading = "Thread",
	.label_column = COLUMN_NAME,
	.sorted_by = COLUMN_TOTAL_PCT,
	.opened_by = ACTION_THREADS,
	.hints = { { ACTION_OPEN, "only this" }, { ACTION_TOGGLE, "pick" }, { ACTION_SORT, "sort" } },
	.rows = threads_rows,
	.label = threads_label,
	.analysis = threads_analysis,
	.handle = threads_handle,
	.new_state = threads_new,
	.free_state = threads_free,
};
