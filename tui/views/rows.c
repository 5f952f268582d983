/* What each kind of row leads to. */
#include "tui/views/views.h"

ProfileFrame row_place(const Row *row)
{
	return (ProfileFrame){ row->function, row->file, row->kind == ROW_FUNCTION ? 0 : row->line };
}

uint32_t row_hottest_line(const View *view, const Row *row)
{
	if (row->kind != ROW_FUNCTION)
		return row->line;
	g_autoptr(Rows) lines = rows_function_lines(view_selection(view), row->function);
	const Row *hottest = lines->array->len ? rows_at(lines, rows_hottest(lines)) : row;

	return hottest->file == row->file && hottest->line ? hottest->line : row->line;
}

/* By self cost, unless the time goes mostly into calls. */
uint32_t rows_hottest(const Rows *rows)
{
	uint32_t by_self = 0, by_total = 0;
	double self_ns = 0;

	for (uint32_t at = 0; at < rows->array->len; at++) {
		const Row *row = rows_at(rows, at);
		self_ns += row->self.amount;
		if (cost_order(row->self, rows_at(rows, by_self)->self) < 0)
			by_self = at;
		if (cost_order(row->total, rows_at(rows, by_total)->total) < 0)
			by_total = at;
	}
	return 2 * self_ns > rows_at(rows, by_total)->total.amount ? by_self : by_total;
}

View *row_open(Model *model, const Row *row)
{
	switch (row->kind) {
	case ROW_FUNCTION:
	case ROW_LINE:
		return function_view_new(model, row_place(row));
	case ROW_FILE:
	case ROW_MODULE:
		return group_view_new(model, row);
	case ROW_WAIT_OBJECT:
	case ROW_WAIT_SITE:
		return wait_view_new(model, row);
	case ROW_STALL:
		return stall_view_new(model, row);
	default:
		return NULL;
	}
}

bool row_has_function(const Row *row)
{
	if (row->kind == ROW_HOLDER || row->kind == ROW_SPAN)
		return row->stack != STACK_EMPTY;
	return row->kind == ROW_FUNCTION || row->kind == ROW_LINE || row->kind == ROW_STALL ||
	       row->kind == ROW_WAIT_SITE || row->kind == ROW_INSTRUCTION;
}
