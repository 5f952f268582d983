/* The Heap tab: the whole recording's figures, above the allocations' types and their sizes. */
#include "profile/contents.h"
#include "table/sizes.h"
#include "table/types.h"
#include "tui/views/views.h"
#include "tui/widgets/labels.h"
#include "tui/widgets/panes.h"
#include "tui/widgets/text_view.h"

enum { PANE_FIGURES, PANE_TYPES, PANE_SIZES };

static void write_figures(View *view)
{
	text_view_add_each(view, "", view_analysis(view)->summary->figures);
}

static const ViewType figures_pane = {
	TEXT_VIEW,
	.label_heading = "The whole recording",
	.write_text = write_figures,
};

/* Only a garbage collector's blocks have types. */
static Rows *types_rows(const Selection *selection)
{
	return selection->profile->counters.gc_blocks ? rows_types(selection) : rows_new();
}

static char *types_caption(const View *view)
{
	return g_strdup(types_accuracy(view_selection(view)));
}

static const ViewType types_pane = {
	.columns = { { COLUMN_SIZE_BYTES, 0 },
	             { COLUMN_SIZE_BYTES_PCT, 70 },
	             { COLUMN_SIZE_BLOCKS, 0 },
	             { COLUMN_SIZE_BLOCKS_PCT, 70 } },
	.label_heading = "Type",
	.label_column = COLUMN_TYPE,
	.if_empty = "",
	.table = types_rows,
	.label = label_cell,
	.caption = types_caption,
};

static char *sizes_caption(const View *view)
{
	const char *unit = metrics[view_metric(view)].unit == UNIT_BYTES ? "bytes" : "counts";

	return g_strdup_printf("%s Bars are %s.", sizes_accuracy(view_selection(view)), unit);
}

static const ViewType sizes_pane = {
	.columns = { { COLUMN_SIZE_RANGE, 0 },
	             { COLUMN_SIZE_BYTES, 0 },
	             { COLUMN_SIZE_BYTES_PCT, 70 },
	             { COLUMN_SIZE_BLOCKS, 0 },
	             { COLUMN_SIZE_BLOCKS_PCT, 70 } },
	.label_heading = "",
	.label_column = COLUMN_SIZE_BAR,
	.if_empty = "No allocations here.",
	.table = rows_sizes,
	.label = label_cell,
	.caption = sizes_caption,
};

static bool heap_is_available(const BrowserModel *model)
{
	return profile_has_metric(model->profile, METRIC_ALLOCS);
}

const ViewType heap_view = {
	.panes = { &figures_pane, &types_pane, &sizes_pane },
	.default_pane = PANE_TYPES,
	.arrange = panes_stack_all,
	.is_available = heap_is_available,
};
