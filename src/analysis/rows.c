#include "analysis/rows.h"

#include "analysis/pattern.h"

#define ALL_FUNCTIONS UINT32_MAX

Rows *rows_new(void)
{
	Rows *rows = g_new0(Rows, 1);

	rows->array = g_array_new(FALSE, FALSE, sizeof(Row));
	return rows;
}

void rows_free(Rows *rows)
{
	if (!rows)
		return;
	g_array_unref(rows->array);
	g_free(rows);
}

static bool add_row(Rows *rows, const Selection *selection, const Row *row)
{
	bool shown = filter_shows(&selection->filter, row->total, selection->total);

	if (shown)
		g_array_append_vals(rows->array, row, 1);
	else
		rows->cut++;
	return shown;
}

static int by_total(const void *left, const void *right)
{
	const Row *a = left, *b = right;
	int order = cost_order(a->total, b->total);

	return order ? order : (a->key > b->key) - (a->key < b->key);
}

static int by_self(const void *left, const void *right)
{
	int order = cost_order(((const Row *)left)->self, ((const Row *)right)->self);

	return order ? order : by_total(left, right);
}

static int by_line(const void *left, const void *right)
{
	const Row *a = left, *b = right;

	if (a->file != b->file)
		return a->file < b->file ? -1 : 1;
	return (a->line > b->line) - (a->line < b->line);
}

static Rows *sorted(Rows *rows, GCompareFunc order)
{
	g_array_sort(rows->array, order);
	return rows;
}

static Row function_row(const Profile *profile, uint32_t id, Cost self, Cost total)
{
	const ProfileFunction *function = profile_function(profile, id);

	return (Row){ .key = id,
		          .self = self,
		          .total = total,
		          .function = id,
		          .module = function->module,
		          .file = function->file,
		          .line = function->line };
}

static guint pair_hash(const void *pair)
{
	return (guint)((uintptr_t)pair * UINT64_C(0x9e3779b97f4a7c15) >> 32);
}

/* Numbers distinct pairs from 0. */
static uint32_t number_pair(GHashTable *numbers, uint32_t high, uint32_t low)
{
	void *pair = (void *)((uintptr_t)high << 32 | low), *number = NULL;

	if (!g_hash_table_lookup_extended(numbers, pair, NULL, &number))
		g_hash_table_insert(numbers, pair, number = GUINT_TO_POINTER(g_hash_table_size(numbers)));
	return GPOINTER_TO_UINT(number);
}

Rows *rows_flat(const Selection *selection)
{
	const Profile *profile = selection->profile;
	g_autofree uint32_t *keys = g_new(uint32_t, selection->node_count);
	Rows *rows = rows_new();

	for (uint32_t at = 0; at < selection->node_count; at++)
		keys[at] = selection->nodes[at].frame.function;
	g_autofree Tally *tallies = selection_tally(selection, keys, profile->functions->len);
	for (uint32_t id = 0; id < profile->functions->len; id++) {
		Row row = function_row(profile, id, tallies[id].self, tallies[id].total);
		if (tallies[id].node && (selection->modules[row.module] || !cost_is_zero(row.self)))
			add_row(rows, selection, &row);
	}
	return sorted(rows, by_self);
}

static Row line_row(const Selection *selection, const Tally *tally)
{
	const ProfileFrame *frame = &selection->nodes[tally->node].frame;
	Row row = function_row(selection->profile, frame->function, tally->self, tally->total);

	row.file = frame->file;
	row.line = frame->line;
	row.key =
	    calltree_key(calltree_key(calltree_key(0, frame->function), frame->file), frame->line);
	return row;
}

/* In no order, and without thresholds. */
static Rows *tally_lines(const Selection *selection, uint32_t function)
{
	g_autoptr(GHashTable) places = g_hash_table_new(pair_hash, NULL);
	g_autoptr(GHashTable) lines = g_hash_table_new(pair_hash, NULL);
	g_autofree uint32_t *keys = g_new0(uint32_t, selection->node_count);
	Rows *rows = rows_new();

	/* Key 0 gathers the other functions. */
	for (uint32_t at = 1; at < selection->node_count; at++) {
		const ProfileFrame *frame = &selection->nodes[at].frame;
		if (function == ALL_FUNCTIONS || function == frame->function)
			keys[at] = 1 + number_pair(lines, number_pair(places, frame->function, frame->file),
			                           frame->line);
	}
	g_autofree Tally *tallies = selection_tally(selection, keys, 1 + g_hash_table_size(lines));
	for (uint32_t key = 1; key <= g_hash_table_size(lines); key++) {
		Row row = line_row(selection, &tallies[key]);
		g_array_append_val(rows->array, row);
	}
	return rows;
}

Rows *rows_lines(const Selection *selection)
{
	g_autoptr(Rows) lines = tally_lines(selection, ALL_FUNCTIONS);
	Rows *rows = rows_new();

	for (uint32_t at = 0; at < lines->array->len; at++) {
		const Row *row = rows_at(lines, at);
		if (selection->modules[row->module] || !cost_is_zero(row->self))
			add_row(rows, selection, row);
	}
	return sorted(rows, by_self);
}

Rows *rows_function_lines(const Selection *selection, uint32_t function)
{
	return sorted(tally_lines(selection, function), by_line);
}

Rows *rows_modules(const Selection *selection)
{
	const Profile *profile = selection->profile;
	g_autofree uint32_t *keys = g_new(uint32_t, selection->node_count);
	Rows *rows = rows_new();

	for (uint32_t at = 0; at < selection->node_count; at++)
		keys[at] = profile_location(profile, selection->nodes[at].location)->module;
	g_autofree Tally *tallies = selection_tally(selection, keys, profile->modules->len);
	for (uint32_t id = 0; id < profile->modules->len; id++) {
		Row row = { .key = id, .self = tallies[id].self, .total = tallies[id].total, .module = id };
		if (tallies[id].node && (selection->modules[id] || !cost_is_zero(row.self)))
			add_row(rows, selection, &row);
	}
	return sorted(rows, by_self);
}

static int by_callee(const void *left, const void *right)
{
	const Row *a = left, *b = right;

	return a->function == b->function ? by_total(a, b) : a->function < b->function ? -1 : 1;
}

/* A row for each pair of caller and callee, sorted by callee and then by cost. */
static Rows *rows_calls(const Selection *selection)
{
	const StackNode *nodes = selection->nodes;
	g_autoptr(GHashTable) calls = g_hash_table_new(pair_hash, NULL);
	g_autofree uint32_t *keys = g_new0(uint32_t, selection->node_count);
	Rows *rows = rows_new();

	/* Key 0 gathers the outermost frames, which have no caller. */
	for (uint32_t at = 1; at < selection->node_count; at++)
		if (nodes[at].parent)
			keys[at] = 1 + number_pair(calls, nodes[nodes[at].parent].frame.function,
			                           nodes[at].frame.function);
	g_autofree Tally *tallies = selection_tally(selection, keys, 1 + g_hash_table_size(calls));
	for (uint32_t key = 1; key <= g_hash_table_size(calls); key++) {
		const StackNode *node = &nodes[tallies[key].node];
		Row row = function_row(selection->profile, node->frame.function, tallies[key].self,
		                       tallies[key].total);
		row.depth = 1;
		row.caller = nodes[node->parent].frame.function;
		row.key |= (uint64_t)(row.caller + 1) << 32;
		g_array_append_val(rows->array, row);
	}
	return sorted(rows, by_callee);
}

Rows *rows_callers(const Selection *selection, char **patterns)
{
	g_autoptr(Rows) functions = rows_flat(selection);
	g_autoptr(Rows) calls = rows_calls(selection);
	g_autofree bool *wanted = pattern_mark_functions(patterns, selection->profile);
	g_autofree uint32_t *first_call = g_new0(uint32_t, selection->profile->functions->len);
	Rows *rows = rows_new();

	rows->cut = patterns ? 0 : functions->cut;
	for (uint32_t at = calls->array->len; at-- > 0;)
		first_call[rows_at(calls, at)->function] = at;
	for (uint32_t i = 0; i < functions->array->len; i++) {
		uint32_t function = rows_at(functions, i)->function;
		if (patterns && !wanted[function])
			continue;
		add_row(rows, selection, rows_at(functions, i));
		for (uint32_t at = first_call[function];
		     at < calls->array->len && rows_at(calls, at)->function == function; at++)
			add_row(rows, selection, rows_at(calls, at));
	}
	return rows;
}

typedef struct {
	uint32_t node;
	bool hottest;
} Pending;

static void push_children(GArray *pending, CallTree *tree, Pending parent)
{
	uint32_t first;

	for (uint32_t i = calltree_children(tree, parent.node, &first); i-- > 0;) {
		Pending child = { first + i, parent.hottest && i == 0 };
		g_array_append_val(pending, child);
	}
}

Rows *rows_tree(const Selection *selection, TreeIsOpen *is_open, void *data)
{
	g_autoptr(CallTree) tree = calltree_new(selection);
	g_autoptr(GArray) pending = g_array_new(FALSE, FALSE, sizeof(Pending));
	Rows *rows = rows_new();

	push_children(pending, tree, (Pending){ CALLTREE_ROOT, true });
	while (pending->len > 0) {
		Pending next = g_array_index(pending, Pending, pending->len - 1);
		const CallNode *node = calltree_node(tree, next.node);
		Row row = function_row(selection->profile, node->function, node->self, node->total);

		g_array_set_size(pending, pending->len - 1);
		row.key = node->key;
		row.depth = node->depth;
		if (node->has_children)
			row.fold = !is_open || is_open(node, next.hottest, data) ? FOLD_OPEN : FOLD_CLOSED;
		if (add_row(rows, selection, &row) && row.fold == FOLD_OPEN)
			push_children(pending, tree, next);
	}
	return rows;
}

static void add_thread(Row *row, const ThreadCost *thread)
{
	for (ThreadState state = 0; state < STATE_COUNT; state++)
		row->state_ns[state] += thread->states[state].ns;
	cost_add(&row->self, thread->cost);
	row->total = row->self;
	row->thread_count += thread_cost_exists(thread);
}

Rows *rows_threads(const Selection *selection)
{
	Rows *rows = rows_new();

	for (uint32_t id = 0; id < selection->profile->threads->len; id++) {
		Row row = { .key = id,
			        .thread = id,
			        .process = profile_thread(selection->profile, id)->process };
		add_thread(&row, &selection->threads[id]);
		if (row.thread_count > 0)
			add_row(rows, selection, &row);
	}
	return sorted(rows, by_total);
}

Rows *rows_processes(const Selection *selection)
{
	const Profile *profile = selection->profile;
	g_autofree Row *sums = g_new0(Row, profile->processes->len);
	Rows *rows = rows_new();

	for (uint32_t id = 0; id < profile->threads->len; id++)
		add_thread(&sums[profile_thread(profile, id)->process], &selection->threads[id]);
	for (uint32_t id = 0; id < profile->processes->len; id++) {
		sums[id].key = sums[id].process = id;
		if (sums[id].thread_count > 0)
			add_row(rows, selection, &sums[id]);
	}
	return sorted(rows, by_total);
}

Rows *rows_waits(const Selection *selection)
{
	Rows *rows = rows_new();

	for (uint32_t id = 0; id < selection->profile->waits->len; id++) {
		for (ThreadState state = 0; state < STATE_COUNT; state++) {
			Cost cost = selection->waits[id][state];
			Row row = { .key = (uint64_t)id * STATE_COUNT + state,
				        .self = cost,
				        .total = cost,
				        .wait = id,
				        .state = state };
			if (!cost_is_zero(cost))
				add_row(rows, selection, &row);
		}
	}
	return sorted(rows, by_total);
}
