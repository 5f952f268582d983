#include "table/columns/cost_columns.h"

#include <math.h>

#include "table/waits.h"

enum { SELF, TOTAL };

Metric cell_context_metric(const CellContext *context)
{
	return (context->comparison ? context->comparison->filter : context->selection->filter).metric;
}

static Cost cost_of(const Cell *cell)
{
	return cell->arg == SELF ? cell->row->self : cell->row->total;
}

static Cost whole_of(const Cell *cell)
{
	RowKind kind = cell->row->kind;
	bool waits = kind == ROW_WAIT_OBJECT || kind == ROW_WAIT_SITE || kind == ROW_HOLDER;

	return waits ? waits_total(cell->context->selection) : cell->context->whole;
}

static double amount(const Cell *cell)
{
	return metric_value(cell_context_metric(cell->context), cost_of(cell).amount);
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
	const Selection *selection = cell->context->selection;
	const double z = 1.96;
	Cost whole = whole_of(cell);

	if (selection->exact)
		return 0;
	/* Samples of unequal weight count as the number of equal ones that would have their variance.
	 */
	if (selection->variance > 0)
		whole.samples =
		    llround(fmin(whole.amount * whole.amount / selection->variance, UINT32_MAX));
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
static bool metric_applies(const Selection *selection, size_t metric)
{
	return selection->other_tallies && selection_offers(selection, (Metric)metric) &&
	       (metrics[metric].unit != UNIT_TIME ||
	        metrics[selection->filter.metric].unit != UNIT_TIME);
}

static double cost_in_metric(const Cell *cell, int part)
{
	const Selection *selection = cell->context->selection;
	Metric metric = (Metric)cell->arg;

	if (cell->row->kind != ROW_FUNCTION || !metric_applies(selection, metric))
		return NAN;
	const Tally *tally = selection_other_tally(selection, metric, cell->row->function);

	return metric_value(metric, (part == SELF ? tally->self : tally->total).amount);
}

static double self_in_metric(const Cell *cell)
{
	return cost_in_metric(cell, SELF);
}

static double total_in_metric(const Cell *cell)
{
	return cost_in_metric(cell, TOTAL);
}

void cost_columns_of_metric(Metric metric, Column *self, Column *total)
{
	const MetricInfo *info = &metrics[metric];
	g_autofree char *self_name = g_strconcat("self_", info->column, NULL);
	g_autofree char *total_name = g_strconcat("total_", info->column, NULL);

	*self = (Column){ COLUMN_SELF_IN(metric),
		              g_intern_string(self_name),
		              info->heading,
		              CELL_COST,
		              self_in_metric,
		              .arg = metric,
		              .applies = metric_applies };
	*total = (Column){ COLUMN_TOTAL_IN(metric),
		               g_intern_string(total_name),
		               info->heading,
		               CELL_COST,
		               total_in_metric,
		               .arg = metric,
		               .applies = metric_applies };
}
