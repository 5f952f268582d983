#include <math.h>

#include "report/report.h"

static void write_cell(FILE *out, const CellContext *context, const Row *row, ColumnId column)
{
	static const int decimals[] = {
		[CELL_INTEGER] = 0, [CELL_SECONDS] = 9, [CELL_PERCENT] = 4,
		[CELL_MARGIN] = 4,  [CELL_COUNT] = 0,   [CELL_DURATION] = 12,
		[CELL_FLAG] = 0,    [CELL_BYTES] = 0,   [CELL_AMOUNT] = 0,
	};

	if (column_info(column)->type == CELL_TEXT) {
		g_autofree char *text = cell_format(context, row, column);
		csv_write_text(out, text);
		return;
	}
	double number = cell_number(context, row, column);

	if (!isnan(number))
		fprintf(out, "%.*f", decimals[cell_type(context, column)], number);
}

void report_write_csv(FILE *out, const Report *report)
{
	const ColumnId *ids = report->data_columns;
	CellContext context = report_cell_context(report, NULL, false);

	for (size_t i = 0; ids[i]; i++)
		fprintf(out, "%s%c", column_info(ids[i])->name, ids[i + 1] ? ',' : '\n');
	for (uint32_t at = 0; at < report->rows->array->len; at++) {
		for (size_t i = 0; ids[i]; i++) {
			write_cell(out, &context, rows_at(report->rows, at), ids[i]);
			fputc(ids[i + 1] ? ',' : '\n', out);
		}
	}
}
