#include "report/views.h"

#include <string.h>

#include "report/listing.h"
#include "report/probe_text.h"
#include "table/calls.h"
#include "table/counted_rows.h"
#include "table/holders.h"
#include "table/memory.h"
#include "table/sizes.h"
#include "table/spans.h"
#include "table/stalls.h"
#include "table/types.h"

#define FUNCTION_DATA COLUMN_FUNCTION, COLUMN_MODULE, COLUMN_FILE, COLUMN_LINE
#define COST_DATA                                                                                  \
	COLUMN_SELF, COLUMN_TOTAL, COLUMN_SELF_PCT, COLUMN_TOTAL_PCT, COLUMN_SELF_SAMPLES,             \
	    COLUMN_TOTAL_SAMPLES
#define MARGINS COLUMN_SELF_MARGIN, COLUMN_TOTAL_MARGIN
#define STATES COLUMN_RUNNING, COLUMN_RUNNABLE, COLUMN_BLOCKED
#define SELF_TEXT COLUMN_SELF_PCT, COLUMN_SELF, COLUMN_SELF_SAMPLES
#define TOTAL_TEXT COLUMN_TOTAL_PCT, COLUMN_TOTAL, COLUMN_TOTAL_SAMPLES
#define CALLS_DATA                                                                                 \
	COLUMN_CALLS, COLUMN_PER_CALL, COLUMN_SELF_PER_CALL, COLUMN_INLINED, COLUMN_PARTIAL,           \
	    COLUMN_REASON, COLUMN_TIMED_CALLS, COLUMN_UNTIMED_CALLS, COLUMN_TAIL_CALLS,                \
	    COLUMN_INCLUSIVE, COLUMN_EXCLUSIVE, COLUMN_MIN, COLUMN_MEAN, COLUMN_P99, COLUMN_MAX
#define MEMORY COLUMN_RESIDENT, COLUMN_LIVE, COLUMN_BYTE_RATE, COLUMN_BLOCK_RATE
#define VISITS COLUMN_VISITS, COLUMN_PER_VISIT
#define SPAN_DATA                                                                                  \
	COLUMN_START, COLUMN_SPAN_LENGTH, COLUMN_PID, COLUMN_TID, COLUMN_NAME, COLUMN_PROBED,          \
	    COLUMN_MOSTLY_IN, COLUMN_MOSTLY_FOR

static Rows *rows_frames(const Selection *selection)
{
	return spans_explain(rows_spans(selection, SPAN_FRAME), selection);
}

static Rows *rows_slow_calls(const Selection *selection)
{
	return spans_explain(rows_by_total(rows_spans(selection, SPAN_CALL)), selection);
}

static Rows *rows_all_stalls(const Selection *selection)
{
	g_autoptr(Rows) stalls = stalls_find(selection);

	return rows_stalls(selection, stalls);
}

/* In text, the column with the longest names comes last, where its width does not matter. */
const ReportView report_views[] = {
	{
	    .name = "flat",
	    .rows = rows_flat,
	    .data_columns = { FUNCTION_DATA, COST_DATA, MARGINS, CALLS_DATA, COLUMN_METRIC_COSTS },
	    .text_columns = { SELF_TEXT, TOTAL_TEXT, COLUMN_CALLS, COLUMN_PER_CALL,
	                      COLUMN_METRIC_TOTALS, COLUMN_MODULE, COLUMN_SHORT_NAME },
	    .text_min_percent = 0.1,
	},
	{
	    .name = "tree",
	    .rows = rows_top_down,
	    .data_columns = { COLUMN_DEPTH, FUNCTION_DATA, COST_DATA },
	    .text_columns = { TOTAL_TEXT, SELF_TEXT, COLUMN_TREE_NAME },
	    .text_min_percent = 0.5,
	},
	{
	    .name = "bottom-up",
	    .rows = rows_bottom_up,
	    .data_columns = { COLUMN_DEPTH, FUNCTION_DATA, COST_DATA },
	    .text_columns = { TOTAL_TEXT, COLUMN_TREE_NAME },
	    .text_min_percent = 0.5,
	},
	{
	    .name = "callers",
	    .rows_of_functions = rows_callers,
	    .data_columns = { COLUMN_DEPTH, FUNCTION_DATA, COLUMN_CALLER, COLUMN_CALLER_MODULE,
	                      COST_DATA },
	    .text_columns = { SELF_TEXT, TOTAL_TEXT, COLUMN_CALLERS_NAME },
	    .text_min_percent = 0.1,
	},
	{
	    .name = "lines",
	    .rows = rows_lines,
	    .shows_lines = true,
	    .data_columns = { FUNCTION_DATA, COST_DATA, COLUMN_STALE, MARGINS, VISITS },
	    .text_columns = { SELF_TEXT, TOTAL_TEXT, VISITS, COLUMN_PLACE, COLUMN_SHORT_NAME },
	    .text_min_percent = 0.1,
	},
	{
	    .name = "files",
	    .rows = rows_files,
	    .data_columns = { COLUMN_FILE, COST_DATA, MARGINS },
	    .text_columns = { SELF_TEXT, TOTAL_TEXT, COLUMN_FILE_NAME },
	    .text_min_percent = 0.1,
	},
	{
	    .name = "modules",
	    .rows = rows_modules,
	    .data_columns = { COLUMN_MODULE, COLUMN_PATH, COLUMN_BUILD_ID, COLUMN_SYMBOLS,
	                      COLUMN_ADVICE, COST_DATA },
	    .text_columns = { SELF_TEXT, TOTAL_TEXT, COLUMN_MODULE_NAME, COLUMN_SYMBOLS,
	                      COLUMN_ADVICE },
	},
	{
	    .name = "threads",
	    .rows = rows_threads,
	    .data_columns = { COLUMN_PID, COLUMN_PROCESS, COLUMN_TID, COLUMN_NAME, STATES, COST_DATA },
	    .text_columns = { TOTAL_TEXT, STATES, COLUMN_PID, COLUMN_PROCESS, COLUMN_TID, COLUMN_NAME },
	},
	{
	    .name = "processes",
	    .rows = rows_processes,
	    .data_columns = { COLUMN_PID, COLUMN_PROCESS, COLUMN_COMMAND, COLUMN_THREADS, STATES,
	                      COST_DATA },
	    .text_columns = { TOTAL_TEXT, STATES, COLUMN_THREADS, COLUMN_PID, COLUMN_PROCESS,
	                      COLUMN_COMMAND },
	},
	{
	    .name = "waits",
	    .rows = rows_waits,
	    .data_columns = { COLUMN_CALL, COLUMN_OBJECT, COLUMN_STATE, COST_DATA },
	    .text_columns = { TOTAL_TEXT, COLUMN_STATE, COLUMN_WAIT_NAME, COLUMN_OBJECT },
	    .metric = METRIC_WAIT,
	    .only_time = true,
	},
	{
	    .name = "wait-objects",
	    .rows = rows_wait_objects,
	    .data_columns = { COLUMN_KIND, COLUMN_OBJECT, COLUMN_HANDLE, COLUMN_CALL, COST_DATA },
	    .text_columns = { TOTAL_TEXT, COLUMN_KIND, COLUMN_OBJECT_NAME },
	    .metric = METRIC_WAIT,
	    .keeps_metric = true,
	},
	{
	    .name = "wait-sites",
	    .rows = rows_wait_sites,
	    .shows_lines = true,
	    .data_columns = { FUNCTION_DATA, COLUMN_KIND, COLUMN_OBJECT, COLUMN_HANDLE, COLUMN_CALL,
	                      COST_DATA, COLUMN_STACK },
	    .text_columns = { TOTAL_TEXT, COLUMN_ACTIVITY, COLUMN_SITE },
	    .metric = METRIC_WAIT,
	    .keeps_metric = true,
	},
	{
	    .name = "holders",
	    .rows = rows_holders,
	    .needs_time_order = true,
	    .shows_lines = true,
	    .data_columns = { COLUMN_DEPTH, COLUMN_MUTEX, FUNCTION_DATA, COLUMN_STATE, COLUMN_CALL,
	                      COLUMN_OBJECT, COST_DATA, COLUMN_STACK },
	    .text_columns = { TOTAL_TEXT, COLUMN_HOLDER_NAME },
	    .metric = METRIC_WAIT,
	    .keeps_metric = true,
	    .if_empty = "No thread was seen asleep on a pthread mutex or a GIL.",
	},
	{
	    .name = "stalls",
	    .if_empty = "No stalls were found.",
	    .rows = rows_all_stalls,
	    .needs_time_order = true,
	    .data_columns = { COLUMN_START, COLUMN_DURATION, COLUMN_TOTAL_SAMPLES, COLUMN_PID,
	                      COLUMN_TID, COLUMN_NAME, COLUMN_STATE, COLUMN_CALL, COLUMN_OBJECT,
	                      FUNCTION_DATA, COLUMN_STACK },
	    .text_columns = { COLUMN_DURATION, COLUMN_START, COLUMN_NAME, COLUMN_STATE,
	                      COLUMN_WAIT_NAME, COLUMN_SHORT_STACK },
	    .metric = METRIC_WALL,
	    .only_time = true,
	},
	{
	    .name = "calls",
	    .rows_of_functions = rows_counted,
	    .shows_probes = true,
	    .data_columns = { FUNCTION_DATA, COST_DATA, CALLS_DATA },
	    .write_text = probe_text_write_calls,
	    .if_empty = NO_PROBES,
	},
	{
	    .name = "frames",
	    .rows = rows_frames,
	    .needs_time_order = true,
	    .data_columns = { COLUMN_INDEX, SPAN_DATA },
	    .write_text = probe_text_write_frames,
	    .if_empty = NO_FRAMES,
	    .metric = METRIC_WALL,
	    .only_time = true,
	},
	{
	    .name = "slow-calls",
	    .rows = rows_slow_calls,
	    .needs_time_order = true,
	    .data_columns = { SPAN_DATA },
	    .write_text = probe_text_write_slow_calls,
	    .if_empty = "No slow calls were recorded. They come from --time PATTERN.",
	    .metric = METRIC_WALL,
	    .only_time = true,
	},
	{
	    .name = "sizes",
	    .rows = rows_sizes,
	    .data_columns = { COLUMN_SIZE_MIN, COLUMN_SIZE_MAX, COLUMN_SIZE_BLOCKS, COLUMN_SIZE_BYTES,
	                      COLUMN_SIZE_BLOCKS_PCT, COLUMN_SIZE_BYTES_PCT },
	    .text_columns = { COLUMN_SIZE_RANGE, COLUMN_SIZE_BYTES, COLUMN_SIZE_BYTES_PCT,
	                      COLUMN_SIZE_BLOCKS, COLUMN_SIZE_BLOCKS_PCT, COLUMN_SIZE_BAR },
	    .metric = METRIC_ALLOCS,
	    .keeps_metric = true,
	    .accuracy = sizes_accuracy,
	},
	{
	    .name = "types",
	    .rows = rows_types,
	    .data_columns = { COLUMN_TYPE, COLUMN_SIZE_BLOCKS, COLUMN_SIZE_BYTES,
	                      COLUMN_SIZE_BLOCKS_PCT, COLUMN_SIZE_BYTES_PCT },
	    .text_columns = { COLUMN_SIZE_BYTES, COLUMN_SIZE_BYTES_PCT, COLUMN_SIZE_BLOCKS,
	                      COLUMN_SIZE_BLOCKS_PCT, COLUMN_TYPE },
	    .metric = METRIC_ALLOC_BYTES,
	    .keeps_metric = true,
	    .accuracy = types_accuracy,
	},
	{
	    .name = "memory",
	    .rows = rows_memory,
	    .needs_time_order = true,
	    .data_columns = { COLUMN_START, COLUMN_DURATION, MEMORY },
	    .text_columns = { COLUMN_START, MEMORY },
	    .if_empty = "This profile has no readings of memory.",
	    .metric = METRIC_WALL,
	    .keeps_metric = true,
	    .accuracy = memory_accuracy,
	},
	{
	    .name = "source",
	    .list = listing_of_source,
	    .shows_lines = true,
	    .data_columns = { FUNCTION_DATA, COLUMN_SOURCE, COST_DATA, COLUMN_STALE, VISITS },
	    .text_columns = { SELF_TEXT, COLUMN_TOTAL_PCT, COLUMN_TOTAL, VISITS, COLUMN_LINE,
	                      COLUMN_SOURCE },
	},
	{
	    .name = "asm",
	    .list = listing_of_assembly,
	    .shows_lines = true,
	    .data_columns = { FUNCTION_DATA, COLUMN_ADDRESS, COLUMN_INSTRUCTION, COST_DATA },
	    .text_columns = { COLUMN_SELF_PCT, COLUMN_SELF_SAMPLES, COLUMN_TOTAL_PCT, COLUMN_ADDRESS,
	                      COLUMN_INSTRUCTION },
	    .amount_columns =
	        (const ColumnId[]){ COLUMN_SELF_PCT, COLUMN_SELF, COLUMN_TOTAL_PCT, COLUMN_TOTAL,
	                            COLUMN_ADDRESS, COLUMN_INSTRUCTION, COLUMN_END },
	},
	{ .name = NULL },
};

const ReportView *report_view_find(const char *name)
{
	for (const ReportView *view = report_views; view->name; view++)
		if (strcmp(view->name, name) == 0)
			return view;
	return NULL;
}
