/* Waiting time, by the object waited for and by call site. */
#include "table/waits.h"
#include "profile/contents.h"
#include "table/holders.h"
#include "tui/model/row_place.h"
#include "tui/views/views.h"
#include "tui/widgets/labels.h"
#include "tui/widgets/panes.h"

#define CONTENDED_PCT 1.0

#define WAIT_COLUMNS                                                                               \
	{ COLUMN_TOTAL_PCT, 0 }, { COLUMN_TOTAL, 40 },                                                 \
	{                                                                                              \
		COLUMN_TOTAL_SAMPLES, 110                                                                  \
	}

static bool is_mutex(const View *view, const Row *row)
{
	return role_has_holder(profile_wait(view->model->profile, row->wait)->role);
}

static char *site_label(const View *view, const Row *row, int width G_GNUC_UNUSED)
{
	g_autofree char *activity = cell_text(view_cells(view), row, COLUMN_ACTIVITY);
	g_autofree char *site = cell_text(view_cells(view), row, COLUMN_SITE);

	return g_strconcat(site, ": ", activity, NULL);
}

static int by_origin(const void *left, const void *right, void *origins)
{
	return ((Origin *)origins)[((const Row *)left)->function] -
	       ((Origin *)origins)[((const Row *)right)->function];
}

/* Moves the most contended mutex to the top, where idle threads, which wait longest, would be. */
static Rows *top_site_rows(View *view)
{
	Rows *rows = rows_wait_sites(view_selection(view));

	/* The threads of a runtime and of its libraries are mostly idle. The sort is stable. */
	if (selection_shows_language(view_selection(view)))
		g_array_sort_with_data(rows->array, by_origin, view_selection(view)->ownership->origins);
	for (uint32_t at = 0; at < rows->array->len; at++) {
		Row row = *rows_at(rows, at);
		if (is_mutex(view, &row) &&
		    cost_percent(row.total, view_selection(view)->total) >= CONTENDED_PCT) {
			g_array_prepend_val(g_array_remove_index(rows->array, at), row);
			break;
		}
	}
	return rows;
}

static const ViewType objects_pane = {
	.columns = { WAIT_COLUMNS, { COLUMN_KIND, 50 } },
	.label_heading = "By object",
	.label_column = COLUMN_OBJECT_NAME,
	.table = rows_wait_objects,
	.label = label_cell,
};

static const ViewType sites_pane = {
	.columns = { WAIT_COLUMNS },
	.label_heading = "By call site",
	.if_empty = "",
	.table = rows_wait_sites,
	.label = site_label,
};

const ViewType top_waits_pane = {
	.columns = { { COLUMN_TOTAL_PCT, 0 }, { COLUMN_TOTAL, 50 } },
	.label_heading = "Top waits, in thread-seconds",
	.shows_waits = true,
	.is_excerpt = true,
	.if_empty = "",
	.hints = { { ACTION_OPEN, "detail" } },
	.rows = top_site_rows,
	.label = site_label,
};

const ViewType waits_view = {
	.shows_waits = true,
	.hints = { { ACTION_OPEN, "detail" }, { ACTION_NEXT_PANE, "objects/sites" } },
	.panes = { &objects_pane, &sites_pane },
	.arrange = panes_stack_all,
};

static Rows *waiter_rows(View *view)
{
	return rows_wait_sites_of(view_selection(view), &view->subject);
}

static uint32_t waiter_default_row(const View *view)
{
	int64_t at =
	    view->subject.kind == ROW_WAIT_SITE ? list_find_key(&view->list, view->subject.key) : 0;

	return (uint32_t)MAX(at, 0);
}

static Rows *holder_rows(View *view)
{
	return rows_holders_of(view_selection(view), view->subject.wait);
}

/* The usual view of a call site is the one on screen, so Enter goes on to the source. */
static Link waiter_link(const View *view G_GNUC_UNUSED, const Row *row)
{
	return (Link){ .row = row_as_line(row) };
}

static char *wait_caption(const View *view)
{
	g_autofree char *name = cell_text(view_cells(view), &view->subject, COLUMN_OBJECT_NAME);

	return g_strdup_printf("%s (%s)", name, wait_kind(view->model->profile, &view->subject));
}

static const ViewType waiters_pane = {
	.columns = { WAIT_COLUMNS },
	.label_heading = "Who waited",
	.rows = waiter_rows,
	.label = site_label,
	.default_row = waiter_default_row,
	.link = waiter_link,
};

static const ViewType holders_pane = {
	.columns = { WAIT_COLUMNS },
	.label_heading = "What its holder was doing meanwhile",
	.label_column = COLUMN_HOLDER_NAME,
	.if_empty = "",
	.without_time_order = NO_TIME_ORDER ", so holders cannot be found.",
	.rows = holder_rows,
	.label = label_cell,
};

static void wait_arrange(View *view, Rect area)
{
	/* Only a mutex has holders that a merged profile could lack. */
	if (!is_mutex(view, &view->subject))
		view->panes[1]->if_empty = "";
	panes_stack_all(view, area);
}

const ViewType wait_view = {
	.shows_waits = true,
	.hints = { { ACTION_OPEN, "source" }, { ACTION_NEXT_PANE, "waiters/holders" } },
	.panes = { &waiters_pane, &holders_pane },
	.arrange = wait_arrange,
	.caption = wait_caption,
};
