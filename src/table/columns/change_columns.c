/* The columns of a comparison: how a row's cost changed, and how its counted calls did. */
#include <math.h>

#include "table/columns/column.h"
#include "table/comparison_words.h"
#include "text/text.h"

/* Besides BEFORE and AFTER, what a column's `arg` can ask for. */
enum { DIFFERENCE = SIDE_COUNT };

static const FunctionChange *function_of(const Cell *cell)
{
	return &cell->context->comparison->functions[cell->row->function];
}

static double cost(const Cell *cell)
{
	const Change *change = cell->row->change;

	return cell->arg == DIFFERENCE ? change_difference(change) : change->means[cell->arg];
}

static char *cost_text(const Cell *cell)
{
	return comparison_format_cost(cell->context->comparison, cost(cell), cell->arg == DIFFERENCE);
}

/* The change in percent, less `arg` margins. A significant rise from nothing ranks above all. */
static double percent(const Cell *cell)
{
	double value = change_percent(cell->row->change, -(int)cell->arg);

	return !isnan(value) ? value : change_is_significant(cell->row->change) ? INFINITY : 0;
}

static char *percent_text(const Cell *cell)
{
	if (function_of(cell)->presence != PRESENT_IN_BOTH)
		return g_strdup(function_of(cell)->presence == PRESENT_NEW ? "new" : "vanished");
	return cell->row->change->means[BEFORE] > 0 ? change_format_percent(cell->row->change) : NULL;
}

static char *interval_text(const Cell *cell)
{
	return change_format_interval(cell->row->change);
}

/* A change that was not tested ranks above any p-value. */
static double p_value(const Cell *cell)
{
	return isnan(cell->row->change->p_adjusted) ? 2 : cell->row->change->p_adjusted;
}

static char *p_text(const Cell *cell)
{
	return change_format_p(cell->row->change->p_adjusted);
}

static char *verdict(const Cell *cell)
{
	const Change *change = cell->row->change;

	return g_strconcat(verdict_name(change->verdict, cell->context->comparison->filter.metric),
	                   function_of(cell)->is_cause && change_is_significant(change) ? " *" : "",
	                   NULL);
}

/* The value on one side, or the DIFFERENCE in percent. */
static double pick(const Cell *cell, const double sides[SIDE_COUNT])
{
	if (cell->arg != DIFFERENCE)
		return sides[cell->arg];
	return sides[BEFORE] > 0 ? 100 * (sides[AFTER] / sides[BEFORE] - 1) : NAN;
}

static char *picked_text(const Cell *cell, double value, char *format_side(double))
{
	if (isnan(value))
		return NULL;
	if (cell->arg != DIFFERENCE)
		return format_side(value);
	return value == 0 ? g_strdup("same") : g_strdup_printf("%+.1f%%", value);
}

static double calls(const Cell *cell)
{
	return pick(cell, function_of(cell)->calls.calls);
}

static char *format_mean_calls(double count)
{
	return count < 100 ? g_strdup_printf("%.3g", count) : text_count(count);
}

static char *calls_text(const Cell *cell)
{
	return picked_text(cell, calls(cell), format_mean_calls);
}

/* A measured time is never compared with a sampled one. */
static bool is_measured(const CallsChange *change)
{
	return !isnan(change->mean_ns[BEFORE]) && !isnan(change->mean_ns[AFTER]);
}

static double per_call(const Cell *cell)
{
	const CallsChange *change = &function_of(cell)->calls;

	return pick(cell, is_measured(change) ? change->mean_ns : change->per_call_ns);
}

static char *per_call_text(const Cell *cell)
{
	return picked_text(cell, per_call(cell), text_time);
}

static char *per_call_source(const Cell *cell)
{
	const CallsChange *change = &function_of(cell)->calls;
	bool sampled = change->per_call_ns[BEFORE] > 0 || change->per_call_ns[AFTER] > 0;

	return g_strdup(is_measured(change) ? "measured" : sampled ? "sampled" : "");
}

const Column change_columns[] = {
	{ COLUMN_BEFORE, NULL, "Before", CELL_CHANGE, cost, cost_text, .arg = BEFORE },
	{ COLUMN_AFTER, NULL, "After", CELL_CHANGE, cost, cost_text, .arg = AFTER },
	{ COLUMN_DIFFERENCE, NULL, "Diff", CELL_CHANGE, cost, cost_text, .arg = DIFFERENCE },
	{ COLUMN_CHANGE, NULL, "Change", CELL_CHANGE, percent, percent_text, .arg = 0 },
	{ COLUMN_INTERVAL, NULL, "95% interval", CELL_CHANGE, percent, interval_text, .arg = 1 },
	{ COLUMN_P, NULL, "p", CELL_CHANGE, p_value, .text = p_text },
	{ COLUMN_VERDICT, NULL, "Verdict", .text = verdict },
	{ COLUMN_CALLS_BEFORE, NULL, "Calls", CELL_CHANGE, calls, calls_text, .arg = BEFORE },
	{ COLUMN_CALLS_AFTER, NULL, "after", CELL_CHANGE, calls, calls_text, .arg = AFTER },
	{ COLUMN_CALLS_CHANGE, NULL, "change", CELL_CHANGE, calls, calls_text, .arg = DIFFERENCE },
	{ COLUMN_EACH_BEFORE, NULL, "Per call", CELL_CHANGE, per_call, per_call_text, .arg = BEFORE },
	{ COLUMN_EACH_AFTER, NULL, "after", CELL_CHANGE, per_call, per_call_text, .arg = AFTER },
	{ COLUMN_EACH_CHANGE, NULL, "change", CELL_CHANGE, per_call, per_call_text, .arg = DIFFERENCE },
	{ COLUMN_EACH_SOURCE, NULL, "Time is", .text = per_call_source },
	{ 0 },
};
