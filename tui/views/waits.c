/* The Waits view, by object and by call site; and one object's sites and holders. */
#include "table/waits.h"

#include "profile/contents.h"
#include "table/holders.h"
#include "tui/views/views.h"
#include "tui/widgets/panes.h"

#define CONTENDED_PCT 1.0

#define WAIT_COLUMNS                                                                               \
	{ COLUMN_TOTAL_PCT, 0 }, { COLUMN_TOTAL, 40 },                                                 \
	{                                                                                              \
		COLUMN_TOTAL_SAMPLES, 110                                                                  \
	}

static bool is_mutex(const View *view, const Row *row)
{
	return profile_wait(view->model->profile, row->wait)->role == ROLE_MUTEX;
}

static char *site_label(const View *view, const Row *row, int width G_GNUC_UNUSED)
{
	g_autofree char *activity = cell_text(view_cells(view), row, COLUMN_ACTIVITY);
	g_autofree char *site = cell_text(view_cells(view), row, COLUMN_SITE);

	return g_strconcat(site, ": ", activity, NULL);
}

static Rows *object_rows(View *view)
{
	return rows_wait_objects(view_selection(view));
}

static Rows *site_rows(View *view)
{
	return rows_wait_sites(view_selection(view));
}

/* Idle threads wait longest of all, and must not crowd out a lock that is fought over. */
static Rows *top_site_rows(View *view)
{
	Rows *rows = site_rows(view);

	for (uint32_t at = 0; at < rows->array->len; at++) {
		Row row = *rows_at(rows, at);
		if (is_mutex(view, &row) &&
		    cost_percent(row.total, view_cells(view)->whole) >= CONTENDED_PCT) {
			g_array_prepend_val(g_array_remove_index(rows->array, at), row);
			break;
		}
	}
	return rows;
}

static const ViewType objects_type = {
	.columns = { WAIT_COLUMNS, { COLUMN_KIND, 50 } },
	.label_heading = "By object",
	.label_column = COLUMN_OBJECT_NAME,
	.shows_waits = true,
	.rows = object_rows,
	.label = view_column_label,
};

static const ViewType sites_type = {
	.columns = { WAIT_COLUMNS },
	.label_heading = "By call site",
	.shows_waits = true,
	.if_empty = "",
	.rows = site_rows,
	.label = site_label,
};

static const ViewType top_sites_type = {
	.columns = { { COLUMN_TOTAL_PCT, 0 }, { COLUMN_TOTAL, 50 } },
	.label_heading = "Top waits, in thread-seconds",
	.shows_waits = true,
	.is_excerpt = true,
	.if_empty = "",
	.hints = { { ACTION_OPEN, "detail" } },
	.rows = top_site_rows,
	.label = site_label,
};

static const ViewType waits_type = {
	.name = "Waits",
	.shows_waits = true,
	.hints = { { ACTION_OPEN, "detail" }, { ACTION_NEXT_PANE, "objects/sites" } },
	.arrange = panes_stack_all,
};

View *waits_view_new(Model *model)
{
	return panes_new(&waits_type, model, view_new(&objects_type, model, NULL),
	                 view_new(&sites_type, model, NULL), NULL);
}

View *top_waits_pane_new(Model *model)
{
	return view_new(&top_sites_type, model, NULL);
}

/* The state of the views below is the row that was opened. */

static Rows *waiter_rows(View *view)
{
	return rows_wait_sites_of(view_selection(view), view->state);
}

static uint32_t waiter_first_choice(const View *view)
{
	const Row *opened = view->state;

	for (uint32_t at = 0; at < list_length(&view->list); at++)
		if (opened->kind == ROW_WAIT_SITE && rows_at(view->list.rows, at)->key == opened->key)
			return at;
	return 0;
}

static Rows *holder_rows(View *view)
{
	return rows_holders_of(view_selection(view), ((const Row *)view->state)->wait);
}

/* A holder mostly runs, which the wait metric would not show. */
static View *open_site(const View *view)
{
	const Row *row = list_selected(&view->list);
	if (!row_has_function(row))
		return NULL;
	View *detail = function_view_new(view->model, row_place(row));

	return row->kind == ROW_HOLDER ? view_set_metric(detail, METRIC_WALL) : detail;
}

static char *wait_caption(const View *view)
{
	const Row *opened = pane_at(view, 0)->state;
	g_autofree char *name = cell_text(view_cells(view), opened, COLUMN_OBJECT_NAME);

	return g_strdup_printf("%s (%s)", name, wait_kind(view->model->profile, opened));
}

static const ViewType waiters_type = {
	.columns = { WAIT_COLUMNS },
	.label_heading = "Who waited",
	.shows_waits = true,
	.rows = waiter_rows,
	.label = site_label,
	.first_choice = waiter_first_choice,
	.open = open_site,
	.free_state = g_free,
};

static const ViewType holders_type = {
	.columns = { WAIT_COLUMNS },
	.label_heading = "What its holder was doing meanwhile",
	.label_column = COLUMN_HOLDER_NAME,
	.shows_waits = true,
	.if_empty = "",
	.rows = holder_rows,
	.label = view_column_label,
	.open = open_site,
	.free_state = g_free,
};

static const ViewType merged_holders_type = {
	.shows_waits = true,
	.if_empty = NO_TIME_ORDER ", so holders cannot be found.",
	.rows = holder_rows,
	.label = view_column_label,
	.free_state = g_free,
};

static const ViewType wait_type = {
	.name = "Wait",
	.shows_waits = true,
	.hints = { { ACTION_OPEN, "source" }, { ACTION_NEXT_PANE, "waiters/holders" } },
	.arrange = panes_stack_all,
	.caption = wait_caption,
};

View *wait_view_new(Model *model, const Row *wait)
{
	bool is_lost = !profile_has(model->profile, HAS_TIME_ORDER) &&
	               profile_wait(model->profile, wait->wait)->role == ROLE_MUTEX;

	return panes_new(&wait_type, model,
	                 view_new(&waiters_type, model, g_memdup2(wait, sizeof *wait)),
	                 view_new(is_lost ? &merged_holders_type : &holders_type, model,
	                          g_memdup2(wait, sizeof *wait)),
	                 NULL);
}
