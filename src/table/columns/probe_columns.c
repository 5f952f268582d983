/* The columns of what probes counted and timed: calls, visits to lines, and spans. */
#include <math.h>

#include "table/columns/column.h"
#include "table/counted_rows.h"
#include "text/text.h"

/* The counts of the row's function; NULL if it has no probe, or its probe was skipped. */
static const CountedFunction *placed(const Cell *cell)
{
	const CountedFunction *counted = row_counted(cell->selection, cell->row);

	return counted && counted->done ? counted : NULL;
}

/* The same, but also NULL if the function's calls were not timed. */
static const CountedFunction *timed(const Cell *cell)
{
	const CountedFunction *counted = placed(cell);

	return counted && (counted->done & PROBE_TIMES || counted->measured.calls > 0) ? counted : NULL;
}

/* The double that `arg` is the offset of. */
static double member(const Cell *cell, const void *counts)
{
	return counts ? G_STRUCT_MEMBER(double, counts, cell->arg) : NAN;
}

static double calls(const Cell *cell)
{
	return member(cell, placed(cell));
}

static double sampled_time(const Cell *cell)
{
	return member(cell, placed(cell)) / 1e9;
}

static double timed_calls(const Cell *cell)
{
	return member(cell, timed(cell));
}

static double untimed_calls(const Cell *cell)
{
	const CountedFunction *counted = timed(cell);

	return counted ? MAX(counted->calls - counted->measured.calls, 0) : NAN;
}

static double measured_time(const Cell *cell)
{
	const CountedFunction *counted = timed(cell);

	return counted && counted->measured.calls > 0 ? member(cell, counted) / 1e9 : NAN;
}

static double is_inlined(const Cell *cell)
{
	const CountedFunction *counted = placed(cell);

	return counted ? (double)counted->inlined : NAN;
}

static double is_partial(const Cell *cell)
{
	const CountedFunction *counted = placed(cell);

	return counted ? (double)(counted->partial || !counted->done_by_all) : NAN;
}

static char *reason(const Cell *cell)
{
	const CountedFunction *counted = row_counted(cell->selection, cell->row);

	return counted && *counted->reason ? text_printable(counted->reason) : NULL;
}

static char *remark(const Cell *cell)
{
	const CountedFunction *counted = row_counted(cell->selection, cell->row);

	return counted ? counted_remark(counted) : NULL;
}

static double visits(const Cell *cell)
{
	return member(cell, row_counted_line(cell->selection, cell->row));
}

static double visit_time(const Cell *cell)
{
	return member(cell, row_counted_line(cell->selection, cell->row)) / 1e9;
}

/* A count that leaves out some of the function's calls is marked as a lower bound. */
static char *bounded_count(const Cell *cell, double count, const CountedFunction *counted)
{
	if (isnan(count))
		return NULL;
	g_autofree char *text = text_count(count);
	bool is_short = counted && (counted->inlined || counted->partial || !counted->done_by_all);

	return g_strconcat(!is_short ? "" : cell->context->unicode ? "≥" : ">=", text, NULL);
}

static char *calls_text(const Cell *cell)
{
	return bounded_count(cell, calls(cell), placed(cell));
}

static char *visits_text(const Cell *cell)
{
	return bounded_count(cell, visits(cell),
	                     counts_of_function(cell->selection->counts, cell->row->function));
}

static char *span_function(const Cell *cell)
{
	uint32_t probe = profile_span(cell->profile, cell->row->span)->probe;

	return text_printable(profile_probe(cell->profile, probe)->name);
}

static bool has_probes(const Selection *selection, size_t arg G_GNUC_UNUSED)
{
	return selection->counts;
}

static bool has_times(const Selection *selection, size_t arg G_GNUC_UNUSED)
{
	return selection->counts && selection->counts->timed;
}

static bool has_visits(const Selection *selection, size_t arg G_GNUC_UNUSED)
{
	return selection->counts && selection->counts->lines->len > 0;
}

#define PROBED .applies = has_probes, .from_probes = true
#define COUNTED(member) .arg = offsetof(CountedFunction, member), PROBED
#define TIMED(member) .arg = offsetof(CountedFunction, measured.member), has_times, true
#define VISITED(member) .arg = offsetof(CountedLine, member), has_visits, true

const Column probe_columns[] = {
	{ COLUMN_CALLS, "calls", "Calls", CELL_COUNT, calls, calls_text, COUNTED(calls) },
	{ COLUMN_PER_CALL, "per_call_s", "Per call", CELL_DURATION, sampled_time,
	  COUNTED(per_call_ns) },
	{ COLUMN_SELF_PER_CALL, "self_per_call_s", "Self/call", CELL_DURATION, sampled_time,
	  COUNTED(self_per_call_ns) },
	{ COLUMN_INLINED, "inlined", "Inlined", CELL_FLAG, is_inlined, PROBED },
	{ COLUMN_PARTIAL, "partial", "Partial", CELL_FLAG, is_partial, PROBED },
	{ COLUMN_REASON, "reason", "Reason", .text = reason, PROBED },
	{ COLUMN_REMARK, NULL, "", .text = remark, PROBED },
	{ COLUMN_TIMED_CALLS, "timed_calls", "Timed", CELL_COUNT, timed_calls, TIMED(calls) },
	{ COLUMN_UNTIMED_CALLS, "untimed_calls", "Untimed", CELL_COUNT, untimed_calls, TIMED(calls) },
	{ COLUMN_TAIL_CALLS, "tail_calls", "Tail calls", CELL_COUNT, timed_calls, TIMED(tail_calls) },
	{ COLUMN_INCLUSIVE, "inclusive_s", "Inclusive", CELL_DURATION, measured_time,
	  TIMED(inclusive_ns) },
	{ COLUMN_EXCLUSIVE, "exclusive_s", "Exclusive", CELL_DURATION, measured_time,
	  TIMED(exclusive_ns) },
	{ COLUMN_MIN, "min_s", "Min", CELL_DURATION, measured_time, TIMED(min_ns) },
	{ COLUMN_MEAN, "mean_s", "Mean", CELL_DURATION, measured_time, TIMED(mean_ns) },
	{ COLUMN_P99, "p99_s", "p99", CELL_DURATION, measured_time, TIMED(p99_ns) },
	{ COLUMN_MAX, "max_s", "Max", CELL_DURATION, measured_time, TIMED(max_ns) },
	{ COLUMN_VISITS, "visits", "Visits", CELL_COUNT, visits, visits_text, VISITED(visits) },
	{ COLUMN_PER_VISIT, "per_visit_s", "Per visit", CELL_DURATION, visit_time,
	  VISITED(per_visit_ns) },
	{ COLUMN_INDEX, "index", "Frame", ROW_INTEGER(index) },
	{ COLUMN_PROBED, "function", "Function", .text = span_function },
	{ 0 },
};
