/* The columns of a row's cost, and of the time at which it happened. */
#include <math.h>

#include "table/columns/column.h"
#include "table/waits.h"

enum { SELF, TOTAL };

static Cost cost_of(const Cell *cell)
{
	return cell->arg == SELF ? cell->row->self : cell->row->total;
}

static Cost whole_of(const Cell *cell)
{
	RowKind kind = cell->row->kind;
	bool waits = kind == ROW_WAIT_OBJECT || kind == ROW_WAIT_SITE || kind == ROW_HOLDER;

	return waits ? waits_total(cell->selection) : cell->selection->total;
}

static double amount(const Cell *cell)
{
	return metric_value(cell->selection->filter.metric, cost_of(cell).amount);
}

static double share(const Cell *cell)
{
	return cost_percent(cost_of(cell), whole_of(cell));
}

static double samples(const Cell *cell)
{
	return (double)cost_of(cell).samples;
}

/* Half the 95% interval of the share, in points. It is Wilson's interval, which does not shrink to
 * nothing at 0% and 100%. */
static double margin(const Cell *cell)
{
	const double z = 1.96;
	Cost whole = whole_of(cell);

	if (cell->selection->exact)
		return 0;
	/* Samples of unequal weight count as the number of equal ones with the same variance. */
	if (cell->selection->variance > 0)
		whole.samples =
		    llround(fmin(whole.amount * whole.amount / cell->selection->variance, UINT32_MAX));
	double part = share(cell) / 100, count = (double)MAX(whole.samples, 1);

	return 100 * z * sqrt(count * MAX(part * (1 - part), 0) + z * z / 4) / (count + z * z);
}

static double start(const Cell *cell)
{
	const Row *row = cell->row;

	return (row->kind == ROW_MEMORY ? (double)row->key : (double)row->start_ns) / 1e9;
}

static double length(const Cell *cell)
{
	return cell->row->total.amount / 1e9;
}

const Column cost_columns[] = {
	{ COLUMN_SELF, "self", "Self", CELL_COST, amount, .arg = SELF },
	{ COLUMN_TOTAL, "total", "Total", CELL_COST, amount, .arg = TOTAL },
	{ COLUMN_SELF_PCT, "self_pct", "Self%", CELL_PERCENT, share, .arg = SELF },
	{ COLUMN_TOTAL_PCT, "total_pct", "Total%", CELL_PERCENT, share, .arg = TOTAL },
	{ COLUMN_SELF_SAMPLES, "self_samples", "Samples", CELL_INTEGER, samples, .arg = SELF },
	{ COLUMN_TOTAL_SAMPLES, "total_samples", "Samples", CELL_INTEGER, samples, .arg = TOTAL },
	{ COLUMN_SELF_MARGIN, "self_margin_pct", "+/-", CELL_MARGIN, margin, .arg = SELF },
	{ COLUMN_TOTAL_MARGIN, "total_margin_pct", "+/-", CELL_MARGIN, margin, .arg = TOTAL },
	{ COLUMN_START, "start_s", "At", CELL_SECONDS, .number = start },
	{ COLUMN_DURATION, "duration_s", "Length", CELL_SECONDS, .number = length },
	{ COLUMN_SPAN_LENGTH, "duration_s", "Length", CELL_DURATION, .number = length },
	{ 0 },
};

/* A comparison's sides have no other tallies, and one time is never shown beside another. */
static bool metric_applies(const Selection *selection, size_t id)
{
	Metric metric = column_metric((ColumnId)id);

	return selection->other_tallies && selection_offers(selection, metric) &&
	       (metrics[metric].unit != UNIT_TIME ||
	        metrics[selection->filter.metric].unit != UNIT_TIME);
}

static double cost_in_metric(const Cell *cell)
{
	const Selection *selection = cell->selection;
	Metric metric = column_metric((ColumnId)cell->arg);

	if (cell->row->kind != ROW_FUNCTION || !metric_applies(selection, cell->arg))
		return NAN;
	const Tally *tally = selection_other_tally(selection, metric, cell->row->function);

	return metric_value(metric,
	                    (cell->arg == COLUMN_SELF_IN(metric) ? tally->self : tally->total).amount);
}

Column cost_column_in_metric(Metric metric, bool is_self)
{
	ColumnId id = is_self ? COLUMN_SELF_IN(metric) : COLUMN_TOTAL_IN(metric);
	g_autofree char *name = g_strconcat(is_self ? "self_" : "total_", metrics[metric].column, NULL);

	return (Column){
		id,        g_intern_string(name),    metrics[metric].heading, CELL_COST, cost_in_metric,
		.arg = id, .applies = metric_applies
	};
}
