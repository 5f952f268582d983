#include "table/columns/cells.h"

#include <math.h>

#include "profile/contents.h"
#include "table/calls.h"
#include "table/changed_rows.h"
#include "table/comparison_words.h"
#include "table/counted_rows.h"
#include "table/memory.h"
#include "table/sizes.h"
#include "table/waits.h"
#include "text/text.h"

/* Deeper rows start again at the margin with their depth, so that output stays linear in size. */
enum { INDENT_LEVELS = 32 };
enum { SHORT_STACK_BYTES = 250, MOSTLY_STACK_BYTES = 50 };

enum { BAR_COLUMNS = 20 };
#define CHANGED_CALLS_COLUMN(id) ((id) >= COLUMN_CALLS_BEFORE && (id) <= COLUMN_EACH_SOURCE)

#define METRIC_COLUMNS(metric, name, heading)                                                      \
	[COLUMN_SELF_IN(metric)] = { "self_" name, heading, .type = CELL_COST },                       \
	[COLUMN_TOTAL_IN(metric)] = { "total_" name, heading, .type = CELL_COST }

const Column columns[COLUMN_COUNT] = {
	[COLUMN_SELF] = { "self", "Self", .type = CELL_COST },
	[COLUMN_TOTAL] = { "total", "Total", .type = CELL_COST },
	[COLUMN_SELF_PCT] = { "self_pct", "Self%", .type = CELL_PERCENT },
	[COLUMN_TOTAL_PCT] = { "total_pct", "Total%", .type = CELL_PERCENT },
	[COLUMN_SELF_SAMPLES] = { "self_samples", "Samples", .type = CELL_INTEGER },
	[COLUMN_TOTAL_SAMPLES] = { "total_samples", "Samples", .type = CELL_INTEGER },
	[COLUMN_SELF_MARGIN] = { "self_margin_pct", "+/-", .type = CELL_MARGIN },
	[COLUMN_TOTAL_MARGIN] = { "total_margin_pct", "+/-", .type = CELL_MARGIN },
	[COLUMN_START] = { "start_s", "At", .type = CELL_SECONDS },
	[COLUMN_DURATION] = { "duration_s", "Length", .type = CELL_SECONDS },
	[COLUMN_STACK] = { "stack", "Stack", .type = CELL_TEXT },
	[COLUMN_DEPTH] = { "depth", "Depth", .type = CELL_INTEGER },
	[COLUMN_FUNCTION] = { "function", "Function", .type = CELL_TEXT },
	[COLUMN_MODULE] = { "module", "Module", .type = CELL_TEXT },
	[COLUMN_FILE] = { "file", "File", .type = CELL_TEXT },
	[COLUMN_LINE] = { "line", "Line", .type = CELL_INTEGER },
	[COLUMN_STALE] = { "stale", "Newer", .type = CELL_INTEGER },
	[COLUMN_CALLER] = { "caller", "Caller", .type = CELL_TEXT },
	[COLUMN_CALLER_MODULE] = { "caller_module", "Module", .type = CELL_TEXT },
	[COLUMN_PATH] = { "path", "Path", .type = CELL_TEXT },
	[COLUMN_BUILD_ID] = { "build_id", "Build id", .type = CELL_TEXT },
	[COLUMN_SYMBOLS] = { "symbols", "Symbols", .type = CELL_TEXT },
	[COLUMN_ADVICE] = { "advice", "Advice", .type = CELL_TEXT },
	[COLUMN_PID] = { "pid", "PID", .type = CELL_INTEGER },
	[COLUMN_PROCESS] = { "process", "Process", .type = CELL_TEXT },
	[COLUMN_COMMAND] = { "command", "Command", .type = CELL_TEXT },
	[COLUMN_THREADS] = { "threads", "Threads", .type = CELL_INTEGER },
	[COLUMN_TID] = { "tid", "TID", .type = CELL_INTEGER },
	[COLUMN_NAME] = { "name", "Thread", .type = CELL_TEXT },
	[COLUMN_RUNNING] = { "running_s", "Running", .type = CELL_SECONDS },
	[COLUMN_RUNNABLE] = { "runnable_s", "Runnable", .type = CELL_SECONDS },
	[COLUMN_BLOCKED] = { "blocked_s", "Blocked", .type = CELL_SECONDS },
	[COLUMN_CALL] = { "call", "Call", .type = CELL_TEXT },
	[COLUMN_OBJECT] = { "object", "Object", .type = CELL_TEXT },
	[COLUMN_STATE] = { "state", "State", .type = CELL_TEXT },
	[COLUMN_KIND] = { "kind", "Kind", .type = CELL_TEXT },
	[COLUMN_HANDLE] = { "handle", "Handle", .type = CELL_TEXT },
	[COLUMN_MUTEX] = { "mutex", "Mutex", .type = CELL_TEXT },
	[COLUMN_ADDRESS] = { "address", "Address", .type = CELL_TEXT },
	[COLUMN_SOURCE] = { "source", "Source", .type = CELL_TEXT },
	[COLUMN_INSTRUCTION] = { "instruction", "Instruction", .type = CELL_TEXT },
	[COLUMN_CALLS] = { "calls", "Calls", CELL_COUNT, NEEDS_PROBES, true },
	[COLUMN_PER_CALL] = { "per_call_s", "Per call", CELL_DURATION, NEEDS_PROBES, true },
	[COLUMN_SELF_PER_CALL] = { "self_per_call_s", "Self/call", CELL_DURATION, NEEDS_PROBES, true },
	[COLUMN_INLINED] = { "inlined", "Inlined", CELL_FLAG, NEEDS_PROBES, true },
	[COLUMN_PARTIAL] = { "partial", "Partial", CELL_FLAG, NEEDS_PROBES, true },
	[COLUMN_REASON] = { "reason", "Reason", CELL_TEXT, NEEDS_PROBES, true },
	[COLUMN_TIMED_CALLS] = { "timed_calls", "Timed", CELL_COUNT, NEEDS_TIMES, true },
	[COLUMN_UNTIMED_CALLS] = { "untimed_calls", "Untimed", CELL_COUNT, NEEDS_TIMES, true },
	[COLUMN_TAIL_CALLS] = { "tail_calls", "Tail calls", CELL_COUNT, NEEDS_TIMES, true },
	[COLUMN_INCLUSIVE] = { "inclusive_s", "Inclusive", CELL_DURATION, NEEDS_TIMES, true },
	[COLUMN_EXCLUSIVE] = { "exclusive_s", "Exclusive", CELL_DURATION, NEEDS_TIMES, true },
	[COLUMN_MIN] = { "min_s", "Min", CELL_DURATION, NEEDS_TIMES, true },
	[COLUMN_MEAN] = { "mean_s", "Mean", CELL_DURATION, NEEDS_TIMES, true },
	[COLUMN_P99] = { "p99_s", "p99", CELL_DURATION, NEEDS_TIMES, true },
	[COLUMN_MAX] = { "max_s", "Max", CELL_DURATION, NEEDS_TIMES, true },
	[COLUMN_VISITS] = { "visits", "Visits", CELL_COUNT, NEEDS_VISITS, true },
	[COLUMN_PER_VISIT] = { "per_visit_s", "Per visit", CELL_DURATION, NEEDS_VISITS, true },
	[COLUMN_INDEX] = { "index", "Frame", .type = CELL_INTEGER },
	[COLUMN_SPAN_LENGTH] = { "duration_s", "Length", .type = CELL_DURATION },
	[COLUMN_PROBED] = { "function", "Function", .type = CELL_TEXT },
	[COLUMN_MOSTLY_IN] = { "mostly_in", "Mostly in", .type = CELL_TEXT },
	[COLUMN_MOSTLY_FOR] = { "mostly_pct", "Share", .type = CELL_PERCENT },
	METRIC_COLUMNS(METRIC_CPU, "cpu_s", "CPU"),
	METRIC_COLUMNS(METRIC_ALLOC_BYTES, "alloc_bytes", "Allocated"),
	METRIC_COLUMNS(METRIC_ALLOCS, "allocs", "Allocs"),
	METRIC_COLUMNS(METRIC_LIVE_BYTES, "live_bytes", "Live"),
	METRIC_COLUMNS(METRIC_PEAK_BYTES, "peak_bytes", "At peak"),
	METRIC_COLUMNS(METRIC_SHORT_LIVED, "short_lived", "Short-lived"),
	METRIC_COLUMNS(METRIC_PAGE_FAULTS, "page_faults", "Faults"),
	METRIC_COLUMNS(METRIC_CONTEXT_SWITCHES, "context_switches", "Switches"),
	METRIC_COLUMNS(METRIC_CACHE_MISSES, "cache_misses", "Cache miss"),
	METRIC_COLUMNS(METRIC_BRANCH_MISSES, "branch_misses", "Branch miss"),
	METRIC_COLUMNS(METRIC_CYCLES, "cycles", "Cycles"),
	METRIC_COLUMNS(METRIC_INSTRUCTIONS, "instructions", "Instrs"),
	[COLUMN_SIZE_MIN] = { "min_bytes", "From", .type = CELL_BYTES },
	[COLUMN_SIZE_MAX] = { "max_bytes", "To", .type = CELL_BYTES },
	[COLUMN_SIZE_BLOCKS] = { "allocations", "Allocs", .type = CELL_AMOUNT },
	[COLUMN_SIZE_BYTES] = { "bytes", "Bytes", .type = CELL_BYTES },
	[COLUMN_SIZE_BLOCKS_PCT] = { "allocations_pct", "Allocs%", .type = CELL_PERCENT },
	[COLUMN_SIZE_BYTES_PCT] = { "bytes_pct", "Bytes%", .type = CELL_PERCENT },
	[COLUMN_RESIDENT] = { "resident_bytes", "Resident", .type = CELL_BYTES },
	[COLUMN_LIVE] = { "live_bytes", "Live", .type = CELL_BYTES },
	[COLUMN_BYTE_RATE] = { "alloc_bytes_per_s", "Allocated/s", .type = CELL_BYTES },
	[COLUMN_BLOCK_RATE] = { "allocs_per_s", "Allocs/s", .type = CELL_AMOUNT },
	[COLUMN_SIZE_RANGE] = { NULL, "Size", .type = CELL_TEXT },
	[COLUMN_SIZE_BAR] = { NULL, "", .type = CELL_TEXT },
	[COLUMN_REMARK] = { NULL, "", CELL_TEXT, NEEDS_PROBES, true },
	[COLUMN_MOSTLY] = { NULL, "Mostly in", .type = CELL_TEXT },
	[COLUMN_SHORT_NAME] = { NULL, "Function", .type = CELL_TEXT },
	[COLUMN_TREE_NAME] = { NULL, "Function", .type = CELL_TEXT },
	[COLUMN_CALLERS_NAME] = { NULL, "Function and its callers", .type = CELL_TEXT },
	[COLUMN_PLACE] = { NULL, "Source", .type = CELL_TEXT },
	[COLUMN_FILE_NAME] = { NULL, "File", .type = CELL_TEXT },
	[COLUMN_SHORT_STACK] = { NULL, "Stack", .type = CELL_TEXT },
	[COLUMN_MODULE_NAME] = { NULL, "Module", .type = CELL_TEXT },
	[COLUMN_WAIT_NAME] = { NULL, "Call", .type = CELL_TEXT },
	[COLUMN_OBJECT_NAME] = { NULL, "Object", .type = CELL_TEXT },
	[COLUMN_ACTIVITY] = { NULL, "Call and object", .type = CELL_TEXT },
	[COLUMN_SITE] = { NULL, "Site", .type = CELL_TEXT },
	[COLUMN_HOLDER_NAME] = { NULL, "Mutex, and what its holder was doing", .type = CELL_TEXT },
	[COLUMN_BEFORE] = { NULL, "Before", .type = CELL_CHANGE },
	[COLUMN_AFTER] = { NULL, "After", .type = CELL_CHANGE },
	[COLUMN_DIFFERENCE] = { NULL, "Diff", .type = CELL_CHANGE },
	[COLUMN_CHANGE] = { NULL, "Change", .type = CELL_CHANGE },
	[COLUMN_INTERVAL] = { NULL, "95% interval", .type = CELL_CHANGE },
	[COLUMN_P] = { NULL, "p", .type = CELL_CHANGE },
	[COLUMN_VERDICT] = { NULL, "Verdict", .type = CELL_TEXT },
	[COLUMN_CALLS_BEFORE] = { NULL, "Calls", .type = CELL_CHANGE },
	[COLUMN_CALLS_AFTER] = { NULL, "after", .type = CELL_CHANGE },
	[COLUMN_CALLS_CHANGE] = { NULL, "change", .type = CELL_CHANGE },
	[COLUMN_EACH_BEFORE] = { NULL, "Per call", .type = CELL_CHANGE },
	[COLUMN_EACH_AFTER] = { NULL, "after", .type = CELL_CHANGE },
	[COLUMN_EACH_CHANGE] = { NULL, "change", .type = CELL_CHANGE },
	[COLUMN_EACH_SOURCE] = { NULL, "Time is", .type = CELL_TEXT },
};

const Column *column_info(ColumnId column)
{
	return &columns[column];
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

bool column_has_metric(ColumnId column, Metric *metric)
{
	if (column < COLUMN_FIRST_METRIC || column > COLUMN_LAST_METRIC)
		return false;
	*metric = (Metric)((column - COLUMN_FIRST_METRIC) / 2);
	return true;
}

/* A comparison's sides have no other tallies. */
static bool metric_applies(const Selection *selection, Metric metric)
{
	return selection->other_tallies && selection_offers(selection, metric) &&
	       !(metrics[metric].unit == UNIT_TIME &&
	         metrics[selection->filter.metric].unit == UNIT_TIME);
}

bool column_applies(const Selection *selection, ColumnId column)
{
	const Counts *counts = selection->counts;
	ColumnNeeds needs = columns[column].needs;
	Metric metric;

	if (column_has_metric(column, &metric))
		return metric_applies(selection, metric);
	if (column >= COLUMN_RESIDENT && column <= COLUMN_BLOCK_RATE)
		return memory_has(selection->profile, (MemorySeries)(column - COLUMN_RESIDENT));
	if (needs == NEEDS_NOTHING || !counts)
		return needs == NEEDS_NOTHING;
	return needs == NEEDS_TIMES ? counts->timed : needs == NEEDS_PROBES || counts->lines->len > 0;
}

bool column_is_worth_showing(const Selection *selection, ColumnId column)
{
	Metric metric;

	return column_applies(selection, column) &&
	       !(columns[column].type == CELL_MARGIN && selection->exact) &&
	       !(column_has_metric(column, &metric) && metric == selection->filter.metric);
}

static double visits_number(const CellContext *context, const Row *row, ColumnId column)
{
	ProfileFrame place = { row->function, row->file, row->line };
	const CountedLine *line =
	    row->kind == ROW_LINE ? counts_of_line(context->selection->counts, place) : NULL;

	return !line ? NAN : column == COLUMN_VISITS ? line->visits : line->per_visit_ns / 1e9;
}

static double measured_number(const Counted *counted, ColumnId column)
{
	const Measured *times = &counted->measured;
	const double ns[] = { times->inclusive_ns, times->exclusive_ns, times->min_ns,
		                  times->mean_ns,      times->p99_ns,       times->max_ns };

	if (!(counted->done & PROBE_TIMES) && times->calls == 0)
		return NAN;
	if (column == COLUMN_TIMED_CALLS)
		return times->calls;
	if (column == COLUMN_UNTIMED_CALLS)
		return MAX(counted->calls - times->calls, 0);
	if (column == COLUMN_TAIL_CALLS)
		return times->tail_calls;
	return times->calls > 0 ? ns[column - COLUMN_INCLUSIVE] / 1e9 : NAN;
}

static double counted_cell_number(const CellContext *context, const Row *row, ColumnId column)
{
	const Counted *counted = row_counted(context->selection, row);

	if (columns[column].needs == NEEDS_VISITS)
		return visits_number(context, row, column);
	if (!counted || !counted->done)
		return NAN;
	switch (column) {
	case COLUMN_CALLS:
		return counted->calls;
	case COLUMN_PER_CALL:
		return counted->per_call_ns / 1e9;
	case COLUMN_SELF_PER_CALL:
		return counted->self_per_call_ns / 1e9;
	case COLUMN_INLINED:
		return counted->inlined;
	case COLUMN_PARTIAL:
		return counted->partial || !counted->done_by_all;
	default:
		return measured_number(counted, column);
	}
}

static char *counted_cell_text(const CellContext *context, const Row *row, ColumnId column)
{
	const Counted *counted = row_counted(context->selection, row);

	if (!counted)
		return NULL;
	if (column == COLUMN_REMARK)
		return counted_remark(counted);
	if (column == COLUMN_REASON)
		return *counted->reason ? text_printable(counted->reason) : NULL;
	return text_printable(profile_probe(context->profile, counted->probe)->name);
}

static char *counted_cell_format(const CellContext *context, const Row *row, ColumnId column)
{
	const Counted *counted = row->kind == ROW_LINE
	                             ? counts_of_function(context->selection->counts, row->function)
	                             : row_counted(context->selection, row);
	g_autofree char *count = text_count(counted_cell_number(context, row, column));
	bool is_short = counted && (column == COLUMN_CALLS || column == COLUMN_VISITS) &&
	                (counted->inlined || counted->partial || !counted->done_by_all);

	return g_strconcat(!is_short ? "" : context->unicode ? "≥" : ">=", count, NULL);
}

static double size_cell_number(const Row *row, ColumnId column)
{
	switch (column) {
	case COLUMN_SIZE_MIN:
		return floor(ldexp(0.5, (int)row->key));
	case COLUMN_SIZE_MAX:
		return ldexp(1, (int)row->key) - 1;
	case COLUMN_SIZE_BLOCKS:
		return row->blocks;
	case COLUMN_SIZE_BYTES:
		return row->bytes;
	case COLUMN_SIZE_BLOCKS_PCT:
		return row->blocks_pct;
	case COLUMN_SIZE_BYTES_PCT:
		return row->bytes_pct;
	default:
		return NAN;
	}
}

/* "16-31 B", "4-8 KiB". */
static char *describe_range(uint32_t size_class)
{
	static const char *const units[] = { "B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB" };

	if (size_class <= 1)
		return g_strdup_printf("%u B", size_class);
	uint32_t unit = (size_class - 1) / 10, low = 1U << (size_class - 1) % 10;

	return g_strdup_printf("%u-%u %s", low, 2 * low - (unit == 0), units[unit]);
}

static char *size_cell_text(const CellContext *context, const Row *row, ColumnId column)
{
	if (column != COLUMN_SIZE_BAR)
		return describe_range((uint32_t)row->key);
	bool by_bytes = metrics[context->selection->filter.metric].unit == UNIT_BYTES;
	long length = lround((by_bytes ? row->bytes_pct : row->blocks_pct) * BAR_COLUMNS / 100);
	GString *bar = g_string_new(NULL);

	while (length-- > 0)
		g_string_append(bar, context->unicode ? "█" : "#");
	return g_string_free(bar, FALSE);
}

static double memory_cell_number(const Row *row, ColumnId column)
{
	if (column >= COLUMN_RESIDENT && column <= COLUMN_BLOCK_RATE)
		return round(row->series[column - COLUMN_RESIDENT]);
	return (column == COLUMN_START ? (double)row->key : row->total.amount) / 1e9;
}

/* A measured time is never held against a sampled one. */
static bool is_measured(const CallsChange *calls)
{
	return !isnan(calls->mean_ns[BEFORE]) && !isnan(calls->mean_ns[AFTER]);
}

static double changed_calls_number(const CallsChange *calls, ColumnId column)
{
	bool of_calls = column < COLUMN_EACH_BEFORE;
	const double *sides = of_calls             ? calls->calls
	                      : is_measured(calls) ? calls->mean_ns
	                                           : calls->per_call_ns;
	ColumnId first = of_calls ? COLUMN_CALLS_BEFORE : COLUMN_EACH_BEFORE;

	if (column - first < SIDE_COUNT)
		return sides[column - first];
	return sides[BEFORE] > 0 ? 100 * (sides[AFTER] / sides[BEFORE] - 1) : NAN;
}

static char *changed_calls_format(const CallsChange *calls, ColumnId column)
{
	if (column == COLUMN_EACH_SOURCE) {
		bool sampled = calls->per_call_ns[BEFORE] > 0 || calls->per_call_ns[AFTER] > 0;
		return g_strdup(is_measured(calls) ? "measured" : sampled ? "sampled" : "");
	}
	double number = changed_calls_number(calls, column);

	if (isnan(number))
		return g_strdup("");
	if (column == COLUMN_CALLS_CHANGE || column == COLUMN_EACH_CHANGE)
		return number == 0 ? g_strdup("same") : g_strdup_printf("%+.1f%%", number);
	if (column >= COLUMN_EACH_BEFORE)
		return text_time(number);
	return number < 100 ? g_strdup_printf("%.3g", number) : text_count(number);
}

static double change_cell_number(const Row *row, ColumnId column)
{
	const Change *change = row->change;
	double percent = change_percent(change, column == COLUMN_INTERVAL ? -1 : 0);

	switch (column) {
	case COLUMN_BEFORE:
	case COLUMN_AFTER:
		return change->means[column == COLUMN_BEFORE ? BEFORE : AFTER];
	case COLUMN_DIFFERENCE:
		return change_difference(change);
	case COLUMN_P:
		return isnan(change->p_adjusted) ? 2 : change->p_adjusted;
	default:
		return !isnan(percent) ? percent : change_is_significant(change) ? INFINITY : 0;
	}
}

static char *change_cell_format(const Comparison *comparison, const Row *row, ColumnId column)
{
	const FunctionChange *function = &comparison->functions[row->function];
	const Change *change = row->change;

	if (CHANGED_CALLS_COLUMN(column))
		return changed_calls_format(&function->calls, column);
	switch (column) {
	case COLUMN_CHANGE:
		if (function->presence != PRESENT_IN_BOTH)
			return g_strdup(function->presence == PRESENT_NEW ? "new" : "vanished");
		return change->means[BEFORE] > 0 ? change_format_percent(change) : g_strdup("");
	case COLUMN_INTERVAL:
		return change_format_interval(change);
	case COLUMN_P:
		return change_format_p(change->p_adjusted);
	case COLUMN_VERDICT:
		return g_strconcat(verdict_name(change->verdict, comparison->filter.metric),
		                   function->is_cause && change_is_significant(change) ? " *" : "", NULL);
	default:
		return comparison_format_cost(comparison, change_cell_number(row, column),
		                              column == COLUMN_DIFFERENCE);
	}
}

CellContext cell_context(const Selection *selection, const Names *names, bool unicode)
{
	return (CellContext){ .selection = selection,
		                  .profile = selection->profile,
		                  .whole = selection->total,
		                  .names = names,
		                  .unicode = unicode,
		                  .source_map = selection->filter.source_map };
}

static Cost whole_of(const CellContext *context, const Row *row)
{
	bool waits =
	    row->kind == ROW_WAIT_OBJECT || row->kind == ROW_WAIT_SITE || row->kind == ROW_HOLDER;

	return waits ? waits_total(context->selection) : context->whole;
}

static Metric metric_of(const CellContext *context, ColumnId column)
{
	Metric metric;

	if (column_has_metric(column, &metric))
		return metric;
	return context->comparison ? context->comparison->filter.metric
	                           : context->selection->filter.metric;
}

CellType cell_type(const CellContext *context, ColumnId column)
{
	if (columns[column].type != CELL_COST)
		return columns[column].type;
	MetricUnit unit = metrics[metric_of(context, column)].unit;

	return unit == UNIT_TIME ? CELL_SECONDS : unit == UNIT_BYTES ? CELL_BYTES : CELL_AMOUNT;
}

static double cost_number(const CellContext *context, const Row *row, ColumnId column)
{
	Metric metric = metric_of(context, column);

	if (column == COLUMN_SELF || column == COLUMN_TOTAL)
		return metric_value(metric, column == COLUMN_SELF ? row->self.amount : row->total.amount);
	if (row->kind != ROW_FUNCTION || !column_applies(context->selection, column))
		return NAN;
	const Tally *tally = selection_other_tally(context->selection, metric, row->function);

	return metric_value(metric, column == COLUMN_SELF_IN(metric) ? tally->self.amount
	                                                             : tally->total.amount);
}

/* Samples of unequal weight count as the number of equal ones that would have their variance. */
static double margin(const CellContext *context, Cost cost, const Row *row)
{
	const Selection *selection = context->selection;
	Cost whole = whole_of(context, row);

	if (selection->variance > 0)
		whole.samples =
		    llround(fmin(whole.amount * whole.amount / selection->variance, UINT32_MAX));
	return selection->exact ? 0 : cost_margin(cost, whole);
}

static double sampled_number(const CellContext *context, const Row *row, ColumnId column)
{
	switch (column) {
	case COLUMN_DURATION:
	case COLUMN_SPAN_LENGTH:
		return row->total.amount / 1e9;
	case COLUMN_SELF_PCT:
		return cost_percent(row->self, whole_of(context, row));
	case COLUMN_TOTAL_PCT:
		return cost_percent(row->total, whole_of(context, row));
	case COLUMN_SELF_SAMPLES:
		return (double)row->self.samples;
	case COLUMN_TOTAL_SAMPLES:
		return (double)row->total.samples;
	case COLUMN_SELF_MARGIN:
		return margin(context, row->self, row);
	case COLUMN_TOTAL_MARGIN:
		return margin(context, row->total, row);
	case COLUMN_START:
		return (double)row->start_ns / 1e9;
	case COLUMN_INDEX:
		return row->index;
	case COLUMN_MOSTLY_FOR:
		return row->stack == STACK_EMPTY ? NAN : cost_percent(row->self, row->total);
	case COLUMN_DEPTH:
		return row->depth;
	case COLUMN_LINE:
		return row->line;
	case COLUMN_STALE:
		return profile_file(context->profile, row->file)->stale;
	case COLUMN_PID:
		return profile_process(context->profile, row->process)->pid;
	case COLUMN_THREADS:
		return row->thread_count;
	case COLUMN_TID:
		return profile_thread(context->profile, row->thread)->tid;
	case COLUMN_RUNNING:
	case COLUMN_RUNNABLE:
	case COLUMN_BLOCKED:
		return row->state_ns[column - COLUMN_RUNNING] / 1e9;
	default:
		g_return_val_if_fail(columns[column].type == CELL_CHANGE, 0);
		return change_cell_number(row, column);
	}
}

double cell_number(const CellContext *context, const Row *row, ColumnId column)
{
	if (columns[column].needs != NEEDS_NOTHING)
		return counted_cell_number(context, row, column);
	if (columns[column].type == CELL_COST)
		return cost_number(context, row, column);
	if (row->kind == ROW_SIZE)
		return size_cell_number(row, column);
	if (row->kind == ROW_MEMORY)
		return memory_cell_number(row, column);
	if (CHANGED_CALLS_COLUMN(column))
		return changed_calls_number(&context->comparison->functions[row->function].calls, column);
	if (row->thread == NO_THREAD && (column == COLUMN_PID || column == COLUMN_TID))
		return NAN;
	return sampled_number(context, row, column);
}

/* In the list of holders, neither a mutex nor the waiting without a holder has a site. */
static bool lacks_site(const Row *row)
{
	return row->kind == ROW_WAIT_OBJECT || (row->kind == ROW_HOLDER && row->stack == STACK_EMPTY);
}

static const char *recorded_text(const Profile *profile, const Row *row, ColumnId column)
{
	const ProfileModule *module = profile_module(profile, row->module);

	switch (column) {
	case COLUMN_FUNCTION:
		return lacks_site(row) ? NULL : profile_function(profile, row->function)->name;
	case COLUMN_MODULE:
		return module->name;
	case COLUMN_CALLER:
		return row->depth ? profile_function(profile, row->caller)->name : NULL;
	case COLUMN_CALLER_MODULE:
		return row->depth
		           ? profile_module(profile, profile_function(profile, row->caller)->module)->name
		           : NULL;
	case COLUMN_PATH:
		return module->path;
	case COLUMN_BUILD_ID:
		return module->build_id;
	case COLUMN_SYMBOLS:
		return module->symbols;
	case COLUMN_ADVICE:
		return module->advice;
	case COLUMN_PROCESS:
		return profile_process(profile, row->process)->name;
	case COLUMN_COMMAND:
		return profile_process(profile, row->process)->command;
	case COLUMN_NAME:
		return row->thread == NO_THREAD ? NULL : profile_thread(profile, row->thread)->name;
	case COLUMN_PROBED:
		return profile_probe(profile, profile_span(profile, row->span)->probe)->name;
	case COLUMN_MOSTLY_IN:
		return row->stack == STACK_EMPTY ? NULL : profile_function(profile, row->function)->name;
	case COLUMN_CALL:
		/* An object's row sums all the calls on it. */
		return row->kind == ROW_WAIT_OBJECT && *profile_wait(profile, row->wait)->object
		           ? NULL
		           : profile_wait(profile, row->wait)->call;
	case COLUMN_OBJECT:
		return profile_wait_name(profile_wait(profile, row->wait));
	case COLUMN_HANDLE:
		return profile_wait(profile, row->wait)->object;
	case COLUMN_MUTEX:
		return profile_wait_name(profile_wait(profile, row->mutex));
	case COLUMN_KIND:
		return wait_kind(profile, row);
	case COLUMN_STATE:
		return row->kind == ROW_HOLDER && lacks_site(row) ? NULL : state_name(row->state);
	default:
		g_return_val_if_reached(NULL);
	}
}

static char *tree_name(const Row *row, const char *name)
{
	int indent = (int)(row->depth % INDENT_LEVELS) * 2;

	if (row->depth < INDENT_LEVELS)
		return g_strdup_printf("%*s%s", indent, "", name);
	return g_strdup_printf("%*s[%u] %s", indent, "", row->depth, name);
}

static char *file_path(const CellContext *context, const Row *row)
{
	g_autofree char *path =
	    source_map_show(context->source_map, profile_file(context->profile, row->file)->path);

	return text_printable(path);
}

static char *place(const CellContext *context, const Row *row)
{
	g_autofree char *path = file_path(context, row);
	const char *file = text_base_name(path);

	if (!*file || !row->line)
		return g_strdup(file);
	return g_strdup_printf("%s:%u%s", file, row->line,
	                       profile_file(context->profile, row->file)->stale ? " (newer)" : "");
}

static char *full_stack(const CellContext *context, const Row *row)
{
	g_autoptr(Rows) frames = rows_stack(context->selection, row->stack);
	g_autoptr(GString) text = g_string_new(NULL);

	for (uint32_t at = frames->array->len; at-- > 0;)
		g_string_append_printf(
		    text, "%s%s", recorded_text(context->profile, rows_at(frames, at), COLUMN_FUNCTION),
		    at ? ";" : "");
	return text_printable(text->str);
}

static char *site(const CellContext *context, const Row *row)
{
	if (lacks_site(row))
		return g_strdup(row->kind == ROW_HOLDER ? "(no holder seen)" : "");
	const char *name = names_get(context->names, row->function);
	g_autofree char *where = place(context, row);

	return row->line ? g_strdup_printf("%s (%s)", name, where) : g_strdup(name);
}

static char *object_name(const CellContext *context, const Row *row)
{
	const ProfileWait *wait = profile_wait(context->profile, row->wait);
	if (!*wait->object)
		return cell_text(context, row, COLUMN_WAIT_NAME);
	g_autofree char *name = cell_text(context, row, COLUMN_OBJECT);

	if (wait->pid && context->profile->processes->len > 1)
		return g_strdup_printf("%s (pid %d)", name, wait->pid);
	return g_steal_pointer(&name);
}

static char *activity(const CellContext *context, const Row *row)
{
	const ProfileWait *wait = profile_wait(context->profile, row->wait);
	if (row->state == STATE_RUNNING && row->wait == NO_WAIT)
		return g_strdup(lacks_site(row) ? "" : "running");
	g_autofree char *call = cell_text(context, row, COLUMN_WAIT_NAME);
	g_autofree char *object = *wait->object ? object_name(context, row) : NULL;
	const char *prefix = row->state == STATE_RUNNING ? "running in " : "";

	if (wait->role != ROLE_UNKNOWN && row->state == STATE_BLOCKED)
		return g_strjoin(" ", wait_kind(context->profile, row), object, NULL);
	return g_strconcat(prefix, call, object ? " on " : NULL, object, NULL);
}

static char *holder_name(const CellContext *context, const Row *row)
{
	if (row->kind != ROW_HOLDER)
		return object_name(context, row);
	g_autofree char *where = site(context, row);
	g_autofree char *what = activity(context, row);

	return g_strconcat(row->depth ? "  " : "", where, *what ? ": " : "", what, NULL);
}

/* From the row's function outwards. */
static char *short_stack(const CellContext *context, const Row *row, size_t enough_bytes)
{
	g_autoptr(Rows) frames = rows_stack(context->selection, row->stack);
	g_autofree char *where = site(context, row);
	GString *text = g_string_new(where);
	uint32_t at = 0;

	while (at < frames->array->len && rows_at(frames, at++)->function != row->function)
		continue;
	for (; at < frames->array->len && text->len < enough_bytes; at++)
		g_string_append_printf(text, " %s %s", context->unicode ? "←" : "<-",
		                       names_get(context->names, rows_at(frames, at)->function));
	return g_string_free(g_string_append(text, at < frames->array->len ? " ..." : ""), FALSE);
}

static char *mostly(const CellContext *context, const Row *row)
{
	if (row->stack == STACK_EMPTY)
		return g_strdup("(no samples)");
	g_autofree char *stack = short_stack(context, row, MOSTLY_STACK_BYTES);

	return g_strdup_printf("%3.0f%% %s", cost_percent(row->self, row->total), stack);
}

static char *sampled_text(const CellContext *context, const Row *row, ColumnId column)
{
	static const char *const outside_calls[STATE_COUNT] = { "(in no call)", "(waiting for a CPU)",
		                                                    "(unknown)" };

	switch (column) {
	case COLUMN_SHORT_NAME:
		return g_strdup(names_get(context->names, row->function));
	case COLUMN_TREE_NAME:
		return tree_name(row, names_get(context->names, row->function));
	case COLUMN_CALLERS_NAME:
		if (row->depth == 0)
			return g_strdup(names_get(context->names, row->function));
		return g_strconcat(context->unicode ? "  ← " : "  <- ",
		                   names_get(context->names, row->caller), NULL);
	case COLUMN_FILE:
		return file_path(context, row);
	case COLUMN_FILE_NAME:
		return row->file == NO_FILE ? g_strdup("(no source)") : file_path(context, row);
	case COLUMN_STACK:
		return full_stack(context, row);
	case COLUMN_SHORT_STACK:
		return short_stack(context, row, SHORT_STACK_BYTES);
	case COLUMN_PLACE:
		return place(context, row);
	case COLUMN_MODULE_NAME:
		return row->module == NO_MODULE ? g_strdup("(none)")
		                                : cell_text(context, row, COLUMN_MODULE);
	case COLUMN_WAIT_NAME:
		return row->wait == NO_WAIT ? g_strdup(outside_calls[row->state])
		                            : cell_text(context, row, COLUMN_CALL);
	case COLUMN_ADDRESS:
		return row->kind == ROW_INSTRUCTION && row->address
		           ? g_strdup_printf("0x%" G_GINT64_MODIFIER "x", row->address)
		           : NULL;
	case COLUMN_SOURCE:
	case COLUMN_INSTRUCTION:
		return g_strdup(context->texts->pdata[row->item]);
	case COLUMN_OBJECT_NAME:
		return object_name(context, row);
	case COLUMN_ACTIVITY:
		return activity(context, row);
	case COLUMN_SITE:
		return site(context, row);
	case COLUMN_HOLDER_NAME:
		return holder_name(context, row);
	case COLUMN_MOSTLY:
		return mostly(context, row);
	case COLUMN_VERDICT:
	case COLUMN_EACH_SOURCE:
		return change_cell_format(context->comparison, row, column);
	default: {
		const char *text = recorded_text(context->profile, row, column);
		return text ? text_printable(text) : NULL;
	}
	}
}

char *cell_text(const CellContext *context, const Row *row, ColumnId column)
{
	bool is_name = column == COLUMN_FUNCTION || column == COLUMN_SHORT_NAME;

	if (columns[column].needs != NEEDS_NOTHING || (is_name && row->kind == ROW_PROBE))
		return counted_cell_text(context, row, column);
	if (row->kind == ROW_SIZE)
		return size_cell_text(context, row, column);
	return sampled_text(context, row, column);
}

/* That a line was never visited is worth seeing. */
bool cell_is_idle(const CellContext *context, const Row *row, ColumnId column)
{
	return columns[column].type != CELL_TEXT && columns[column].type != CELL_COUNT &&
	       cell_number(context, row, column) == 0;
}

char *cell_format(const CellContext *context, const Row *row, ColumnId column)
{
	if (columns[column].type == CELL_TEXT) {
		char *text = cell_text(context, row, column);
		return text ? text : g_strdup("");
	}
	if (columns[column].type == CELL_CHANGE)
		return change_cell_format(context->comparison, row, column);
	double number = cell_number(context, row, column);
	if (isnan(number))
		return g_strdup("");
	if (columns[column].type == CELL_COUNT)
		return counted_cell_format(context, row, column);
	if (cell_type(context, column) == CELL_BYTES)
		return text_bytes(number);
	if (cell_type(context, column) == CELL_AMOUNT)
		return text_brief_count(number);
	if (columns[column].type == CELL_MARGIN && number == 0)
		return g_strdup("");
	if (columns[column].type == CELL_DURATION)
		return text_time(number * 1e9);
	if ((column == COLUMN_PID || column == COLUMN_TID) && !profile_has(context->profile, HAS_IDS))
		return g_strdup("-");
	if (columns[column].type == CELL_INTEGER)
		return g_strdup_printf("%.0f", number);
	if (columns[column].type == CELL_PERCENT)
		return number > 0 && number < 0.05 ? g_strdup("<0.1%") : g_strdup_printf("%.1f%%", number);
	if (columns[column].type == CELL_MARGIN)
		return g_strdup_printf("%s%.1f", context->unicode ? "±" : "", MAX(number, 0.1));
	if (number > 0 && number < 0.0005)
		return g_strdup("<1 ms");
	return g_strdup_printf("%.*f s", number < 1000 ? 3 : 0, number);
}
