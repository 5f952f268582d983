#include "table/calls.h"

#include "analysis/pairs.h"
#include "profile/pattern.h"

static int by_callee(const void *left, const void *right)
{
	const Row *a = left, *b = right;

	return (a->function > b->function) - (a->function < b->function);
}

/* A row for each pair of caller and callee, sorted by callee and then by cost. */
static Rows *rows_calls(const Selection *selection)
{
	const StackNode *nodes = selection->nodes;
	g_autoptr(GHashTable) calls = pair_numbers_new();
	g_autofree uint32_t *keys = g_new0(uint32_t, selection->node_count);
	Rows *rows = rows_new();

	/* Key 0 gathers the outermost frames, which have no caller. */
	for (uint32_t at = 1; at < selection->node_count; at++)
		if (nodes[at].parent)
			keys[at] = 1 + pair_number(calls, nodes[nodes[at].parent].frame.function,
			                           nodes[at].frame.function);
	g_autofree Tally *tallies = selection_tally(selection, keys, 1 + g_hash_table_size(calls));
	for (uint32_t key = 1; key <= g_hash_table_size(calls); key++) {
		const StackNode *node = &nodes[tallies[key].node];
		Row row = row_of_function(selection->profile, node->frame.function, tallies[key].self,
		                          tallies[key].total);
		row.depth = 1;
		row.caller = nodes[node->parent].frame.function;
		row.key |= (uint64_t)(row.caller + 1) << 32;
		rows_append(rows, row);
	}
	g_array_sort(rows_by_total(rows)->array, by_callee);
	return rows;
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
		rows_add(rows, selection, rows_at(functions, i));
		for (uint32_t at = first_call[function];
		     at < calls->array->len && rows_at(calls, at)->function == function; at++)
			rows_add(rows, selection, rows_at(calls, at));
	}
	return rows;
}

Row row_tally_function(const Selection *selection, uint32_t function)
{
	g_autofree uint32_t *keys = g_new0(uint32_t, selection->node_count);

	for (uint32_t at = 1; at < selection->node_count; at++)
		keys[at] = selection->nodes[at].frame.function == function;
	g_autofree Tally *tallies = selection_tally(selection, keys, 2);
	return row_of_function(selection->profile, function, tallies[1].self, tallies[1].total);
}

/* Key 0 gathers the nodes that are in no row; the others are one more than a function. */
static Rows *tally_neighbours(const Selection *selection, const uint32_t *keys)
{
	uint32_t count = selection->profile->functions->len;
	g_autofree Tally *tallies = selection_tally(selection, keys, 1 + count);
	Rows *rows = rows_new();

	for (uint32_t id = 0; id < count; id++) {
		const Tally *tally = &tallies[1 + id];
		Row row = row_of_function(selection->profile, id, tally->self, tally->total);
		if (tally->node)
			rows_add(rows, selection, &row);
	}
	return rows_by_total(rows);
}

Rows *rows_callers_of(const Selection *selection, uint32_t function)
{
	const StackNode *nodes = selection->nodes;
	g_autofree uint32_t *keys = g_new0(uint32_t, selection->node_count);
	g_autofree uint32_t *costliest = g_new0(uint32_t, 1 + selection->profile->functions->len);

	for (uint32_t at = 1; at < selection->node_count; at++) {
		uint32_t caller = nodes[at].parent;
		if (!caller || nodes[at].frame.function != function)
			continue;
		uint32_t *best = &costliest[keys[at] = 1 + nodes[caller].frame.function];
		if (!*best || cost_order(nodes[caller].total, nodes[*best].total) < 0)
			*best = caller;
	}
	Rows *rows = tally_neighbours(selection, keys);
	for (uint32_t at = 0; at < rows->array->len; at++) {
		Row *row = rows_at(rows, at);
		row->kind = ROW_LINE;
		row->file = nodes[costliest[1 + row->function]].frame.file;
		row->line = nodes[costliest[1 + row->function]].frame.line;
	}
	return rows;
}

Rows *rows_callees_of(const Selection *selection, ProfileFrame caller)
{
	const StackNode *nodes = selection->nodes;
	g_autofree uint32_t *keys = g_new0(uint32_t, selection->node_count);

	for (uint32_t at = 1; at < selection->node_count; at++) {
		const ProfileFrame *call = &nodes[nodes[at].parent].frame;
		if (nodes[at].parent && call->function == caller.function &&
		    (!caller.line || (call->file == caller.file && call->line == caller.line)))
			keys[at] = 1 + nodes[at].frame.function;
	}
	return tally_neighbours(selection, keys);
}

Rows *rows_twins_of(const Selection *selection, uint32_t shared)
{
	g_autofree uint32_t *keys = g_new0(uint32_t, selection->node_count);

	for (uint32_t at = 1; at < selection->node_count; at++) {
		const StackNode *node = &selection->nodes[at];
		if (node->frame.function != shared &&
		    counts_function_of_node(selection->counts, selection->profile, node) == shared)
			keys[at] = 1 + node->frame.function;
	}
	return tally_neighbours(selection, keys);
}

typedef struct {
	uint32_t node;
	bool hottest;
} PendingNode;

static void push_children(GArray *pending, CallTree *tree, PendingNode parent)
{
	uint32_t first;

	for (uint32_t i = calltree_children(tree, parent.node, &first); i-- > 0;)
		g_array_append_vals(pending, &(PendingNode){ first + i, parent.hottest && i == 0 }, 1);
}

Rows *rows_tree(const Selection *selection, CallTree *tree, TreeWalk walk)
{
	g_autoptr(GArray) pending = g_array_new(FALSE, FALSE, sizeof(PendingNode));
	PendingNode top = { walk.top, true };
	uint32_t top_depth = calltree_node(tree, walk.top)->depth;
	Rows *rows = rows_new();

	if (walk.top == CALLTREE_ROOT)
		push_children(pending, tree, top);
	else
		g_array_append_val(pending, top);
	while (pending->len > 0) {
		PendingNode next = g_array_index(pending, PendingNode, pending->len - 1);
		const CallNode *node = calltree_node(tree, next.node);
		Row row = row_of_function(selection->profile, node->function, node->self, node->total);

		g_array_set_size(pending, pending->len - 1);
		row.key = node->key;
		row.depth = node->depth - top_depth;
		if (node->has_children)
			row.fold = !walk.is_open || walk.is_open(node, next.hottest, walk.data) ? FOLD_OPEN
			                                                                        : FOLD_CLOSED;
		if (rows_add(rows, selection, &row) && row.fold == FOLD_OPEN)
			push_children(pending, tree, next);
	}
	return rows;
}

static Rows *rows_whole_tree(const Selection *selection, TreeShape shape)
{
	g_autoptr(CallTree) tree = calltree_new(selection, shape);

	return rows_tree(selection, tree, (TreeWalk){ .top = CALLTREE_ROOT });
}

Rows *rows_top_down(const Selection *selection)
{
	return rows_whole_tree(selection, (TreeShape){ .bottom_up = false });
}

Rows *rows_bottom_up(const Selection *selection)
{
	return rows_whole_tree(selection, (TreeShape){ .bottom_up = true });
}

Rows *rows_stack(const Selection *selection, uint32_t stack)
{
	const Profile *profile = selection->profile;
	Rows *rows = rows_new();

	for (; stack != STACK_EMPTY; stack = selection_stack(selection, stack)->parent) {
		const ProfileFrame *frames;
		uint32_t count =
		    selection_frames(selection, selection_stack(selection, stack)->location, &frames);

		for (uint32_t i = 0; i < count; i++) {
			Row row = row_of_line(profile, &frames[i], (Cost){ 0 }, (Cost){ 0 });
			row.key = rows->array->len;
			rows_append(rows, row);
		}
	}
	return rows;
}
