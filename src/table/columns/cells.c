#include "table/columns/cells.h"

#include <math.h>

#include "text/text.h"

static void index_columns(Column *by_id)
{
	static const Column *const lists[] = { cost_columns,  code_columns,   thread_columns,
		                                   probe_columns, memory_columns, change_columns };

	for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
		for (const Column *column = lists[i]; column->id; column++)
			by_id[column->id] = *column;
	for (Metric metric = 0; metric < METRIC_COUNT; metric++) {
		by_id[COLUMN_SELF_IN(metric)] = cost_column_in_metric(metric, true);
		by_id[COLUMN_TOTAL_IN(metric)] = cost_column_in_metric(metric, false);
	}
}

const Column *column_info(ColumnId column)
{
	static Column by_id[COLUMN_COUNT]; /* written once */
	static gsize is_indexed;

	if (g_once_init_enter(&is_indexed)) {
		index_columns(by_id);
		g_once_init_leave(&is_indexed, 1);
	}
	return &by_id[column];
}

size_t column_expand(ColumnId listed, ColumnId expanded[COLUMN_EXPANDED_MAX])
{
	size_t count = 0;

	if (listed < COLUMN_COUNT)
		expanded[count++] = listed;
	for (Metric metric = 0; listed > COLUMN_COUNT && metric < METRIC_COUNT; metric++) {
		if (metrics[metric].column && listed == COLUMN_METRIC_COSTS)
			expanded[count++] = COLUMN_SELF_IN(metric);
		if (metrics[metric].column)
			expanded[count++] = COLUMN_TOTAL_IN(metric);
	}
	return count;
}

bool column_applies(const Selection *selection, ColumnId column)
{
	const Column *info = column_info(column);

	return !info->applies || info->applies(selection, info->arg);
}

bool column_is_worth_showing(const Selection *selection, ColumnId column)
{
	return column_applies(selection, column) &&
	       !(column_info(column)->type == CELL_MARGIN && selection->exact) &&
	       column_metric(column) != selection->filter.metric;
}

CellType cell_type_of_metric(Metric metric)
{
	static const CellType by_unit[UNIT_COUNT] = { [UNIT_TIME] = CELL_SECONDS,
		                                          [UNIT_BYTES] = CELL_BYTES,
		                                          [UNIT_ALLOCATIONS] = CELL_AMOUNT,
		                                          [UNIT_EVENTS] = CELL_AMOUNT };

	return by_unit[metrics[metric].unit];
}

CellType cell_type(const CellContext *context, ColumnId column)
{
	if (column_info(column)->type != CELL_COST)
		return column_info(column)->type;
	Metric own = column_metric(column);

	return cell_type_of_metric(own < METRIC_COUNT ? own : context->selection->filter.metric);
}

double cell_number(const CellContext *context, const Row *row, ColumnId column)
{
	const Column *info = column_info(column);
	Cell cell = { context, context->selection, context->selection->profile, row, info->arg };

	return info->number ? info->number(&cell) : NAN;
}

char *cell_text(const CellContext *context, const Row *row, ColumnId column)
{
	const Column *info = column_info(column);
	Cell cell = { context, context->selection, context->selection->profile, row, info->arg };

	return info->text ? info->text(&cell) : NULL;
}

static char *format_number(double number, CellType type, bool unicode)
{
	switch (type) {
	case CELL_COUNT:
		return text_count(number);
	case CELL_BYTES:
		return text_bytes(number);
	case CELL_AMOUNT:
		return text_brief_count(number);
	case CELL_DURATION:
		return text_time(number * 1e9);
	case CELL_PERCENT:
		return number > 0 && number < 0.05 ? g_strdup("<0.1%") : g_strdup_printf("%.1f%%", number);
	case CELL_MARGIN:
		return number == 0 ? NULL : g_strdup_printf("%s%.1f", unicode ? "±" : "", MAX(number, 0.1));
	case CELL_SECONDS:
		if (number > 0 && number < 0.0005)
			return g_strdup("<1 ms");
		return g_strdup_printf("%.*f s", number < 1000 ? 3 : 0, number);
	default:
		return g_strdup_printf("%.0f", number);
	}
}

char *cell_format(const CellContext *context, const Row *row, ColumnId column)
{
	double number = column_info(column)->text ? NAN : cell_number(context, row, column);
	char *text = isnan(number)
	                 ? cell_text(context, row, column)
	                 : format_number(number, cell_type(context, column), context->unicode);

	return text ? text : g_strdup("");
}

char *cell_format_in_listing(const CellContext *context, const Row *row, ColumnId column)
{
	/* That a line was never visited is worth seeing. */
	bool is_blank =
	    column_info(column)->type != CELL_COUNT && cell_number(context, row, column) == 0;

	return is_blank ? g_strdup("") : cell_format(context, row, column);
}
