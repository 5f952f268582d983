/* The Flat view: a table by function, line, file or module. The last two unfold to functions. */
#include "analysis/calltree.h"
#include "text/text.h"
#include "tui/views/views.h"

typedef enum { BY_FUNCTION, BY_LINE, BY_FILE, BY_MODULE, GROUPING_COUNT } Grouping;

typedef struct {
	Grouping grouping;
	GHashTable *unfolded; /* the keys of rows */
	Row group;            /* of a view that lists only its functions */
} Flat;

static Rows *sorted(const View *view, Rows *rows, ColumnId label_column)
{
	SortOrder order = view->order;

	if (order.column == view->type->label_column)
		order.column = label_column;
	return rows_sort(rows, view_cells(view), order);
}

static Rows *all_members(const View *view, RowKind kind)
{
	return sorted(view, (kind == ROW_FILE ? rows_file_functions : rows_flat)(view_selection(view)),
	              COLUMN_SHORT_NAME);
}

static void add_members(Rows *rows, const Rows *members, const Row *group, uint32_t depth)
{
	for (uint32_t at = 0; at < members->array->len; at++) {
		Row row = *rows_at(members, at);
		if (group->kind == ROW_FILE ? row.file != group->file : row.module != group->module)
			continue;
		row.key = calltree_key(group->key, row.function);
		row.depth = depth;
		g_array_append_val(rows->array, row);
	}
}

static Rows *flat_rows(View *view)
{
	static Rows *(*const makers[])(const Selection *) = { rows_flat, rows_lines, rows_files,
		                                                  rows_modules };
	const Flat *flat = view->state;
	g_autoptr(Rows) groups =
	    rows_sort(makers[flat->grouping](view_selection(view)), view_cells(view), view->order);
	g_autoptr(Rows) members = NULL;

	if (flat->grouping < BY_FILE)
		return g_steal_pointer(&groups);
	Rows *rows = rows_new();
	rows->cut = groups->cut;
	for (uint32_t at = 0; at < groups->array->len; at++) {
		Row *group = rows_at(groups, at);
		bool open = g_hash_table_contains(flat->unfolded, GSIZE_TO_POINTER(group->key));

		group->fold = open ? FOLD_OPEN : FOLD_CLOSED;
		g_array_append_vals(rows->array, group, 1);
		if (open && !members)
			members = all_members(view, group->kind);
		if (open)
			add_members(rows, members, group, 1);
	}
	return rows;
}

/* A path loses its beginning. */
static char *group_label(const View *view, const Row *row, int width)
{
	g_autofree char *name = row->depth ? view_function_label(view, row, width - 4)
	                                   : view_column_label(view, row, width);
	g_autofree char *fitted = row->depth ? g_strdup(name) : draw_fit_end(name, width - 2);

	return g_strconcat(row->depth ? "   " : fold_mark(row->fold), " ", fitted, NULL);
}

static bool flat_handle(View *view, Action action);

static void flat_free(void *state)
{
	g_hash_table_unref(((Flat *)state)->unfolded);
	g_free(state);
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
#define METRIC_COLUMN(metric)                                                                      \
	{                                                                                              \
		COLUMN_TOTAL_IN(metric), 0                                                                 \
	}
#define FLAT_VIEW .name = "Flat", .rows = flat_rows, .handle = flat_handle, .free_state = flat_free

static const ViewType flat_types[GROUPING_COUNT] = {
	[BY_FUNCTION] = { FLAT_VIEW,
	                  .columns = { COST_COLUMNS,
	                               CALLS_COLUMNS,
	                               OTHER_METRICS(METRIC_COLUMN),
	                               { COLUMN_MODULE, 90 },
	                               { COLUMN_PLACE, 140 } },
	                  .label_heading = "Function", .label_column = COLUMN_SHORT_NAME,
	                  .label = view_function_label,
	                  .hints = { { ACTION_OPEN, "detail" },
	                             { ACTION_VARY, "by line" },
	                             { ACTION_SORT, "sort" } } },
	[BY_LINE] = { FLAT_VIEW,
	              .columns = { COST_COLUMNS,
	                           { COLUMN_VISITS, 70 },
	                           { COLUMN_PER_VISIT, 100 },
	                           { COLUMN_MODULE, 140 } },
	              .label_heading = "Line", .label_column = COLUMN_PLACE, .label = view_line_label,
	              .hints = { { ACTION_OPEN, "source" },
	                         { ACTION_VARY, "by file" },
	                         { ACTION_SORT, "sort" } } },
	[BY_FILE] = { FLAT_VIEW, .columns = { COST_COLUMNS }, .label_heading = "File",
	              .label_column = COLUMN_FILE_NAME, .label = group_label,
	              .hints = { { ACTION_TOGGLE, "fold/unfold" },
	                         { ACTION_OPEN, "open" },
	                         { ACTION_VARY, "by module" },
	                         { ACTION_SORT, "sort" } } },
	[BY_MODULE] = { FLAT_VIEW, .columns = { COST_COLUMNS }, .label_heading = "Module",
	                .label_column = COLUMN_MODULE_NAME, .label = group_label,
	                .hints = { { ACTION_TOGGLE, "fold/unfold" },
	                           { ACTION_OPEN, "open" },
	                           { ACTION_VARY, "by function" },
	                           { ACTION_SORT, "sort" } } },
};

static void regroup(View *view)
{
	Flat *flat = view->state;

	flat->grouping = (flat->grouping + 1) % GROUPING_COUNT;
	g_hash_table_remove_all(flat->unfolded);
	view->type = &flat_types[flat->grouping];
	if (columns[view->order.column].type == CELL_TEXT)
		view->order.column = view->type->label_column;
	else if (columns[view->order.column].needs != NEEDS_NOTHING ||
	         column_has_metric(view->order.column, &(Metric){ 0 }))
		view->order = (SortOrder){ .column = COLUMN_SELF_PCT };
	view_start_over(view);
}

static bool flat_handle(View *view, Action action)
{
	Flat *flat = view->state;

	if (action == ACTION_VARY) {
		regroup(view);
		return true;
	}
	if (flat->grouping < BY_FILE)
		return false;
	Folding folding = view_fold(view, action);
	void *key = folding.row ? GSIZE_TO_POINTER(folding.row->key) : NULL;
	if (folding.row && !g_hash_table_remove(flat->unfolded, key))
		g_hash_table_add(flat->unfolded, key);
	return folding.handled;
}

static View *table_new(const ViewType *type, Model *model, const Row *group)
{
	Flat *flat = g_new(Flat, 1);
	View *view = view_new(type, model, flat);

	*flat = (Flat){ BY_FUNCTION, g_hash_table_new(NULL, NULL), *group };
	view->order.column = COLUMN_SELF_PCT;
	return view;
}

View *flat_view_new(Model *model)
{
	return table_new(&flat_types[BY_FUNCTION], model, &(Row){ 0 });
}

static Rows *group_rows(View *view)
{
	const Row *group = &((const Flat *)view->state)->group;
	g_autoptr(Rows) members = all_members(view, group->kind);
	Rows *rows = rows_new();

	add_members(rows, members, group, 0);
	return rows;
}

static char *group_caption(const View *view)
{
	return row_describe(view_cells(view), &((const Flat *)view->state)->group, view->width);
}

static const ViewType group_type = {
	.name = "Functions",
	.columns = { COST_COLUMNS, CALLS_COLUMNS, { COLUMN_PLACE, 140 } },
	.label_heading = "Function",
	.label_column = COLUMN_SHORT_NAME,
	.hints = { { ACTION_OPEN, "detail" }, { ACTION_SORT, "sort" } },
	.rows = group_rows,
	.label = view_function_label,
	.caption = group_caption,
	.free_state = flat_free,
};

View *group_view_new(Model *model, const Row *group)
{
	return table_new(&group_type, model, group);
}
