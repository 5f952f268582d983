/* The Heap view: the whole recording's figures, above the histogram of the allocations' sizes. */
#include "profile/contents.h"
#include "table/sizes.h"
#include "tui/views/views.h"
#include "tui/widgets/panes.h"
#include "tui/widgets/prose.h"

enum { PANE_FIGURES, PANE_SIZES };

static Rows *figure_rows(View *view)
{
	const GPtrArray *figures = view_analysis(view)->summary->figures;

	for (uint32_t i = 0; i < figures->len; i++)
		prose_add(view, "%s", (const char *)figures->pdata[i]);
	return prose_rows(view);
}

static const ViewType figures_type = {
	PROSE_VIEW,
	.label_heading = "The whole recording",
	.rows = figure_rows,
};

static Rows *size_rows(View *view)
{
	return rows_sizes(view_selection(view));
}

static char *sizes_caption(const View *view)
{
	const Selection *selection = view_selection(view);

	return g_strdup_printf("%s Bars are %s.", sizes_accuracy(selection),
	                       metrics[selection->filter.metric].unit == UNIT_BYTES ? "bytes"
	                                                                            : "counts");
}

static const ViewType sizes_type = {
	.columns = { { COLUMN_SIZE_RANGE, 0 },
	             { COLUMN_SIZE_BYTES, 0 },
	             { COLUMN_SIZE_BYTES_PCT, 70 },
	             { COLUMN_SIZE_BLOCKS, 0 },
	             { COLUMN_SIZE_BLOCKS_PCT, 70 } },
	.label_heading = "",
	.label_column = COLUMN_SIZE_BAR,
	.if_empty = "No allocations here.",
	.rows = size_rows,
	.label = view_column_label,
	.caption = sizes_caption,
};

static const ViewType heap_type = { .name = "Heap", .arrange = panes_stack_all };

View *heap_view_new(Model *model)
{
	if (!profile_has_metric(model->profile, METRIC_ALLOCS))
		return NULL;
	View *view = panes_new(&heap_type, model, prose_view_new(&figures_type, model, NULL),
	                       view_new(&sizes_type, model, NULL), NULL);

	view->home = PANE_SIZES;
	return view;
}
