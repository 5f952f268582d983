/* The Flat tab: a table by function, line, file or module. The last two unfold to functions. */
#include "analysis/calltree.h"
#include "tui/views/views.h"
#include "tui/widgets/labels.h"

/* The functions of all files or of all modules. Sorted by the label, they go by their own names. */
static Rows *all_members(const View *view, RowKind kind)
{
	Rows *rows = (kind == ROW_FILE ? rows_file_functions : rows_flat)(view_selection(view));
	SortOrder order = view->order;

	if (order.column == view->type->label_column)
		order.column = COLUMN_SHORT_NAME;
	return rows_sort(rows, view_cells(view), order);
}

static void add_members(Rows *rows, const Rows *members, const Row *group, uint32_t depth)
{
	for (uint32_t at = 0; at < members->array->len; at++) {
		Row row = *rows_at(members, at);
		if (group->kind == ROW_FILE ? row.file != group->file : row.module != group->module)
			continue;
		row.key = calltree_key(group->key, row.function);
		row.depth = depth;
		rows_append(rows, row);
	}
}

/* The view's state is a set of the keys of the unfolded files or modules. */
static Rows *unfolded_rows(View *view)
{
	g_autoptr(Rows) groups = view_table(view);
	g_autoptr(Rows) members = NULL;
	Rows *rows = rows_new();

	rows->cut = groups->cut;
	for (uint32_t at = 0; at < groups->array->len; at++) {
		Row *group = rows_at(groups, at);
		bool open = g_hash_table_contains(view->state, GSIZE_TO_POINTER(group->key));

		group->fold = open ? FOLD_OPEN : FOLD_CLOSED;
		rows_append(rows, *group);
		if (open && !members)
			members = all_members(view, group->kind);
		if (open)
			add_members(rows, members, group, 1);
	}
	return rows;
}

/* A path that is too long loses its beginning. */
static char *group_label(const View *view, const Row *row, int width)
{
	g_autofree char *name =
	    row->depth ? label_function(view, row, width - 4) : label_cell(view, row, width);
	g_autofree char *fitted = row->depth ? g_strdup(name) : draw_fit_end(name, width - 2);

	return g_strconcat(row->depth ? "   " : label_fold_mark(row->fold), " ", fitted, NULL);
}

/* Makes the order suit the next grouping, to which the view then turns. */
static void prepare_to_vary(View *view)
{
	const Column *sorted = column_info(view->order.column);

	g_hash_table_remove_all(view->state);
	if (sorted->type == CELL_TEXT)
		view->order.column = view->type->varied->label_column;
	else if (sorted->from_probes || column_metric(sorted->id) < METRIC_COUNT)
		view->order = (SortOrder){ .column = COLUMN_SELF_PCT };
}

static bool flat_handle(View *view, Action action)
{
	if (action == ACTION_VARY)
		prepare_to_vary(view);
	if (view->type->rows != unfolded_rows)
		return false;
	FoldResult folding = view_fold(view, action);
	void *key = folding.row ? GSIZE_TO_POINTER(folding.row->key) : NULL;

	if (folding.row && !g_hash_table_remove(view->state, key))
		g_hash_table_add(view->state, key);
	return folding.handled;
}

static void *flat_new(const View *view G_GNUC_UNUSED)
{
	return g_hash_table_new(NULL, NULL);
}

#define COST_COLUMNS                                                                               \
	{ COLUMN_SELF_PCT, 0 }, { COLUMN_SELF_MARGIN, 60 }, { COLUMN_SELF, 50 },                       \
	    { COLUMN_SELF_SAMPLES, 110 }, { COLUMN_TOTAL_PCT, 40 }, { COLUMN_TOTAL_MARGIN, 120 },      \
	    { COLUMN_TOTAL, 70 },                                                                      \
	{                                                                                              \
		COLUMN_TOTAL_SAMPLES, 160                                                                  \
	}
#define CALLS_COLUMNS                                                                              \
	{ COLUMN_CALLS, 70 }, { COLUMN_PER_CALL, 80 }, { COLUMN_MEAN, 150 },                           \
	{                                                                                              \
		COLUMN_MAX, 170                                                                            \
	}
#define FLAT_VIEW(maker, next)                                                                     \
	.table = (maker), .varied = &(next), .handle = flat_handle,                                    \
	.free_state = (GDestroyNotify)g_hash_table_unref

static const ViewType lines_view, files_view, modules_view;

const ViewType flat_view = {
	FLAT_VIEW(rows_flat, lines_view),
	.columns = { COST_COLUMNS,
	             CALLS_COLUMNS,
	             { COLUMN_METRIC_TOTALS, 0 },
	             { COLUMN_MODULE, 90 },
	             { COLUMN_PLACE, 140 } },
	.label_heading = "Function",
	.label_column = COLUMN_SHORT_NAME,
	.sorted_by = COLUMN_SELF_PCT,
	.hints = { { ACTION_OPEN, "detail" }, { ACTION_VARY, "by line" }, { ACTION_SORT, "sort" } },
	.label = label_function,
	.new_state = flat_new,
};

static const ViewType lines_view = {
	FLAT_VIEW(rows_lines, files_view),
	.columns = { COST_COLUMNS,
	             { COLUMN_VISITS, 70 },
	             { COLUMN_PER_VISIT, 100 },
	             { COLUMN_MODULE, 140 } },
	.label_heading = "Line",
	.label_column = COLUMN_PLACE,
	.hints = { { ACTION_OPEN, "source" }, { ACTION_VARY, "by file" }, { ACTION_SORT, "sort" } },
	.label = label_line,
};

#define GROUPS_VIEW(heading, column, next_grouping)                                                \
	.rows = unfolded_rows, .columns = { COST_COLUMNS }, .label_heading = (heading),                \
	.label_column = (column), .label = group_label,                                                \
	.hints = { { ACTION_TOGGLE, "fold/unfold" },                                                   \
		       { ACTION_OPEN, "open" },                                                            \
		       { ACTION_VARY, (next_grouping) },                                                   \
		       { ACTION_SORT, "sort" } }

static const ViewType files_view = { FLAT_VIEW(rows_files, modules_view),
	                                 GROUPS_VIEW("File", COLUMN_FILE_NAME, "by module") };
static const ViewType modules_view = { FLAT_VIEW(rows_modules, flat_view),
	                                   GROUPS_VIEW("Module", COLUMN_MODULE_NAME, "by function") };

static Rows *group_rows(View *view)
{
	g_autoptr(Rows) members = all_members(view, view->subject.kind);
	Rows *rows = rows_new();

	add_members(rows, members, &view->subject, 0);
	return rows;
}

static char *group_caption(const View *view)
{
	return label_in_full(view_cells(view), &view->subject, view->width);
}

const ViewType group_view = {
	.columns = { COST_COLUMNS, CALLS_COLUMNS, { COLUMN_PLACE, 140 } },
	.label_heading = "Function",
	.label_column = COLUMN_SHORT_NAME,
	.sorted_by = COLUMN_SELF_PCT,
	.hints = { { ACTION_OPEN, "detail" }, { ACTION_SORT, "sort" } },
	.rows = group_rows,
	.label = label_function,
	.caption = group_caption,
};
