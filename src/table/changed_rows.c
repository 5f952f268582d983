#include "table/changed_rows.h"

#include <math.h>

static bool is_shown(const Comparison *comparison, const Change *change, int64_t samples)
{
	const Filter *filter = &comparison->filter;
	bool shown = false;

	for (Side side = 0; side < SIDE_COUNT; side++)
		shown |= filter_shows(filter, (Cost){ change->means[side], samples },
		                      comparison->sides[side].total);
	return shown;
}

static int order_of(double left, double right)
{
	return (left < right) - (left > right);
}

/* Of differences that are equal but for rounding, the callee's comes first: its key is higher. */
static int by_difference(const void *left, const void *right)
{
	const Row *a = left, *b = right;
	int order = order_of((float)fabs(change_difference(a->change)),
	                     (float)fabs(change_difference(b->change)));

	return order ? order : order_of((double)a->key, (double)b->key);
}

static int by_effect(const void *left, const void *right, void *functions)
{
	const Row *a = left, *b = right;
	const FunctionChange *changes = functions;
	int order = changes
	                ? order_of(fabs(changes[a->function].effect), fabs(changes[b->function].effect))
	                : 0;

	if (!order)
		order = order_of(change_is_significant(a->change), change_is_significant(b->change));
	return order ? order : by_difference(left, right);
}

static Row row_of_change(const Comparison *comparison, uint32_t function, const Change *change)
{
	Row row = row_of_function(comparison->profile, function, (Cost){ 0 }, (Cost){ 0 });

	row.change = change;
	return row;
}

Rows *rows_changed(const Comparison *comparison, Ranking ranking)
{
	Rows *rows = rows_new();

	for (uint32_t id = 0; id < comparison->profile->functions->len; id++) {
		const FunctionChange *function = &comparison->functions[id];
		Row row = row_of_change(comparison, id,
		                        ranking == RANK_SELVES ? &function->self : &function->total);

		if (row.change->means[BEFORE] == 0 && row.change->means[AFTER] == 0)
			continue;
		if (is_shown(comparison, &function->total, function->samples))
			rows_append(rows, row);
		else
			rows->cut++;
	}
	g_array_sort_with_data(rows->array, by_effect,
	                       ranking == RANK_TOTALS ? comparison->functions : NULL);
	return rows;
}

/* Puts a node's children on top of `waiting`, the first last. */
static void add_children(const Comparison *comparison, GArray *waiting, const Row *parent,
                         Rows *rows)
{
	const StackNode *before = comparison->sides[BEFORE].nodes,
	                *after = comparison->sides[AFTER].nodes;
	g_autoptr(GArray) children = g_array_new(FALSE, FALSE, sizeof(Row));
	uint32_t node = (uint32_t)parent->key;

	for (uint32_t at = node + 1; at < after[node].end; at = after[at].end) {
		Row row = row_of_change(comparison, after[at].frame.function, &comparison->paths[at]);

		row.key = at;
		row.depth = node ? parent->depth + 1 : 0;
		row.fold = after[at].end > at + 1 ? FOLD_CLOSED : FOLD_NONE;
		if (is_shown(comparison, row.change, before[at].total.samples + after[at].total.samples))
			g_array_append_val(children, row);
		else
			rows->cut++;
	}
	g_array_sort(children, by_difference);
	for (uint32_t i = children->len; i-- > 0;)
		g_array_append_val(waiting, g_array_index(children, Row, i));
}

Rows *rows_changed_tree(const Comparison *comparison, const bool *open)
{
	g_autoptr(GArray) waiting = g_array_new(FALSE, FALSE, sizeof(Row));
	Rows *rows = rows_new();

	add_children(comparison, waiting, &(Row){ 0 }, rows);
	while (waiting->len > 0) {
		Row row = g_array_index(waiting, Row, waiting->len - 1);

		g_array_set_size(waiting, waiting->len - 1);
		if (row.fold == FOLD_CLOSED && open[row.key]) {
			row.fold = FOLD_OPEN;
			add_children(comparison, waiting, &row, rows);
		}
		rows_append(rows, row);
	}
	return rows;
}

static double calls_moved(const CallsChange *calls)
{
	double moved = fabs(calls->calls[AFTER] - calls->calls[BEFORE]);

	return isnan(moved) ? -1 : moved;
}

static int by_calls_moved(const void *left, const void *right, void *functions)
{
	const Row *a = left, *b = right;
	const FunctionChange *changes = functions;
	int order = order_of(calls_moved(&changes[a->function].calls),
	                     calls_moved(&changes[b->function].calls));

	return order ? order
	             : order_of(fabs(change_difference(a->change)), fabs(change_difference(b->change)));
}

Rows *rows_changed_calls(const Comparison *comparison)
{
	Rows *rows = rows_new();

	for (uint32_t id = 0; id < comparison->profile->functions->len; id++) {
		const FunctionChange *function = &comparison->functions[id];

		if (function->calls.calls[BEFORE] > 0 || function->calls.calls[AFTER] > 0)
			rows_append(rows, row_of_change(comparison, id, &function->total));
	}
	g_array_sort_with_data(rows->array, by_calls_moved, comparison->functions);
	return rows;
}

const char *changed_calls_title(const Comparison *comparison)
{
	return comparison->basis == BASIS_OPERATION
	           ? "Counted calls in an operation, before and after; not tested for noise"
	           : "Counted calls in a run, before and after; not tested for noise";
}
