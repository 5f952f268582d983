#include "table/columns.h"

#include "analysis/counts.h"
#include "table/memory.h"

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
	[COLUMN_CALLS] = { "calls", "Calls", CELL_COUNT, NEEDS_PROBES },
	[COLUMN_PER_CALL] = { "per_call_s", "Per call", CELL_DURATION, NEEDS_PROBES },
	[COLUMN_SELF_PER_CALL] = { "self_per_call_s", "Self/call", CELL_DURATION, NEEDS_PROBES },
	[COLUMN_INLINED] = { "inlined", "Inlined", CELL_FLAG, NEEDS_PROBES },
	[COLUMN_PARTIAL] = { "partial", "Partial", CELL_FLAG, NEEDS_PROBES },
	[COLUMN_REASON] = { "reason", "Reason", CELL_TEXT, NEEDS_PROBES },
	[COLUMN_TIMED_CALLS] = { "timed_calls", "Timed", CELL_COUNT, NEEDS_TIMES },
	[COLUMN_UNTIMED_CALLS] = { "untimed_calls", "Untimed", CELL_COUNT, NEEDS_TIMES },
	[COLUMN_TAIL_CALLS] = { "tail_calls", "Tail calls", CELL_COUNT, NEEDS_TIMES },
	[COLUMN_INCLUSIVE] = { "inclusive_s", "Inclusive", CELL_DURATION, NEEDS_TIMES },
	[COLUMN_EXCLUSIVE] = { "exclusive_s", "Exclusive", CELL_DURATION, NEEDS_TIMES },
	[COLUMN_MIN] = { "min_s", "Min", CELL_DURATION, NEEDS_TIMES },
	[COLUMN_MEAN] = { "mean_s", "Mean", CELL_DURATION, NEEDS_TIMES },
	[COLUMN_P99] = { "p99_s", "p99", CELL_DURATION, NEEDS_TIMES },
	[COLUMN_MAX] = { "max_s", "Max", CELL_DURATION, NEEDS_TIMES },
	[COLUMN_VISITS] = { "visits", "Visits", CELL_COUNT, NEEDS_VISITS },
	[COLUMN_PER_VISIT] = { "per_visit_s", "Per visit", CELL_DURATION, NEEDS_VISITS },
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
	[COLUMN_REMARK] = { NULL, "", CELL_TEXT, NEEDS_PROBES },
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
