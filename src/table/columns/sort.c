#include "table/columns/sort.h"

#include <math.h>
#include <string.h>

typedef struct {
	char *text;
	double number;
	uint32_t index;
} SortKey;

bool sort_order_rises(SortOrder order)
{
	return !column_info(order.column)->number != order.reverse;
}

static int compare_keys(const void *left, const void *right, void *rises)
{
	const SortKey *a = left, *b = right;

	/* Rows without a value come last, whichever way the others go. */
	if (isnan(a->number) || isnan(b->number))
		return !!isnan(a->number) - !!isnan(b->number);
	int order =
	    a->text ? strverscmp(a->text, b->text) : (a->number > b->number) - (a->number < b->number);

	return *(bool *)rises ? order : -order;
}

static SortKey key_of(const CellContext *context, const Rows *rows, uint32_t at, ColumnId column)
{
	if (column_info(column)->number)
		return (SortKey){ .number = cell_number(context, rows_at(rows, at), column), .index = at };
	g_autofree char *text = cell_format(context, rows_at(rows, at), column);

	return (SortKey){ .text = g_ascii_strdown(text, -1), .index = at };
}

Rows *rows_sort(Rows *rows, const CellContext *context, SortOrder order)
{
	if (order.column == COLUMN_END)
		return rows;
	uint32_t count = rows->array->len;
	g_autofree SortKey *keys = g_new(SortKey, count);
	GArray *sorted = g_array_sized_new(FALSE, FALSE, sizeof(Row), count);
	bool rises = sort_order_rises(order);

	for (uint32_t at = 0; at < count; at++)
		keys[at] = key_of(context, rows, at, order.column);
	g_qsort_with_data(keys, (int)count, sizeof *keys, compare_keys, &rises);
	for (uint32_t at = 0; at < count; at++) {
		g_array_append_vals(sorted, rows_at(rows, keys[at].index), 1);
		g_free(keys[at].text);
	}
	g_array_unref(rows->array);
	rows->array = sorted;
	return rows;
}
