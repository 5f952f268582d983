#include "tui/model/row_place.h"

ProfileFrame row_place(const Row *row)
{
	return (ProfileFrame){ row->function, row->file, row->kind == ROW_FUNCTION ? 0 : row->line };
}

Row row_as_line(const Row *row)
{
	return (
	    Row){ .kind = ROW_LINE, .function = row->function, .file = row->file, .line = row->line };
}

uint32_t row_hottest_line(const Selection *selection, const Row *row)
{
	if (row->kind != ROW_FUNCTION)
		return row->line;
	g_autoptr(Rows) lines = rows_function_lines(selection, row->function);
	const Row *hottest = lines->array->len ? rows_at(lines, rows_hottest(lines)) : row;

	return hottest->file == row->file && hottest->line ? hottest->line : row->line;
}

/* By self cost, unless most of the cost is in callees. */
uint32_t rows_hottest(const Rows *rows)
{
	uint32_t by_self = 0, by_total = 0;
	double self_sum = 0;

	for (uint32_t at = 0; at < rows->array->len; at++) {
		const Row *row = rows_at(rows, at);
		self_sum += row->self.amount;
		if (cost_order(row->self, rows_at(rows, by_self)->self) < 0)
			by_self = at;
		if (cost_order(row->total, rows_at(rows, by_total)->total) < 0)
			by_total = at;
	}
	return 2 * self_sum > rows_at(rows, by_total)->total.amount ? by_self : by_total;
}

bool row_has_function(const Row *row)
{
	if (row->kind == ROW_HOLDER || row->kind == ROW_WAIT_SITE || row->kind == ROW_SPAN)
		return row->stack != STACK_EMPTY;
	return row->kind == ROW_FUNCTION || row->kind == ROW_LINE || row->kind == ROW_STALL ||
	       row->kind == ROW_INSTRUCTION;
}
