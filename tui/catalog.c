#include "tui/catalog.h"

#include "tui/model/row_place.h"
#include "tui/views/changed_tree.h"
#include "tui/views/views.h"

const TabEntry catalog_tabs[] = {
	{ "Overview", &overview_view, OF_PROFILE },
	{ "Flat", &flat_view, OF_PROFILE },
	{ "Tree", &tree_view, OF_PROFILE },
	{ "Flame", &flame_view, OF_PROFILE },
	{ "Heat", &heat_view, OF_PROFILE },
	{ "Timeline", &timeline_view, OF_PROFILE },
	{ "Waits", &waits_view, OF_PROFILE },
	{ "Output", &command_output_view, OF_PROFILE },
	{ "Calls", &calls_view, OF_PROFILE },
	{ "Frames", &frames_view, OF_PROFILE },
	{ "Heap", &heap_view, OF_PROFILE },
	{ "Flat", &changes_view, OF_COMPARISON },
	{ "Tree", &changed_tree_view, OF_COMPARISON },
	{ "Summary", &findings_view, OF_COMPARISON },
	{ "Calls", &changed_calls_view, OF_COMPARISON },
	{ 0 },
};

static const ViewType *usual_view(const Row *row)
{
	static const ViewType *const views[ROW_OTHER + 1] = {
		[ROW_FUNCTION] = &function_view, [ROW_LINE] = &function_view,
		[ROW_HOLDER] = &function_view,   [ROW_FILE] = &group_view,
		[ROW_MODULE] = &group_view,      [ROW_WAIT_OBJECT] = &wait_view,
		[ROW_WAIT_SITE] = &wait_view,    [ROW_STALL] = &stall_view,
		[ROW_SPAN] = &tree_view,
	};

	return row->kind == ROW_HOLDER && !row_has_function(row) ? NULL : views[row->kind];
}

/* CPU time would not show why a stall or a waiting span was slow, and wait time would not show a
 * mutex's holder, which mostly runs. */
static bool needs_wall_time(const Row *row)
{
	return row->kind == ROW_STALL || row->kind == ROW_HOLDER ||
	       (row->kind == ROW_SPAN && row->state != STATE_RUNNING);
}

View *catalog_open(BrowserModel *model, const Link *link)
{
	const ViewType *type = link->type ? link->type : usual_view(&link->row);

	if (!type)
		return NULL;
	if (link->row.kind == ROW_SPAN)
		model_narrow_to_row(model, &link->row);
	View *view = view_new(type, model, &link->row);

	if (needs_wall_time(&link->row))
		view_set_metric(view, METRIC_WALL);
	return view;
}
