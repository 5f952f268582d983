#include "output/report.h"

#include <string.h>

#define FUNCTION_DATA COLUMN_FUNCTION, COLUMN_MODULE, COLUMN_FILE, COLUMN_LINE
#define COST_DATA                                                                                  \
	COLUMN_SELF, COLUMN_TOTAL, COLUMN_SELF_PCT, COLUMN_TOTAL_PCT, COLUMN_SELF_SAMPLES,             \
	    COLUMN_TOTAL_SAMPLES
#define STATES COLUMN_RUNNING, COLUMN_RUNNABLE, COLUMN_BLOCKED
#define SELF_TEXT COLUMN_SELF_PCT, COLUMN_SELF, COLUMN_SELF_SAMPLES
#define TOTAL_TEXT COLUMN_TOTAL_PCT, COLUMN_TOTAL, COLUMN_TOTAL_SAMPLES

static Rows *rows_whole_tree(const Selection *selection)
{
	return rows_tree(selection, NULL, NULL);
}

/* In text the longest names come last, where they need not be cut. */
const ReportView report_views[] = {
	{
	    .name = "flat",
	    .rows = rows_flat,
	    .data_columns = { FUNCTION_DATA, COST_DATA },
	    .text_columns = { SELF_TEXT, TOTAL_TEXT, COLUMN_MODULE, COLUMN_SHORT_NAME },
	    .text_min_percent = 0.1,
	},
	{
	    .name = "tree",
	    .rows = rows_whole_tree,
	    .data_columns = { COLUMN_DEPTH, FUNCTION_DATA, COST_DATA },
	    .text_columns = { TOTAL_TEXT, SELF_TEXT, COLUMN_TREE_NAME },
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
	    .data_columns = { FUNCTION_DATA, COST_DATA },
	    .text_columns = { SELF_TEXT, TOTAL_TEXT, COLUMN_PLACE, COLUMN_SHORT_NAME },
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

Report *report_new(const Profile *profile, const Filter *filter, const ReportView *view,
                   char **functions)
{
	Report *report = g_new0(Report, 1);

	report->view = view;
	report->selection = selection_new(profile, filter);
	report->summary = summary_new(report->selection, false);
	report->rows = view->rows ? view->rows(report->selection)
	                          : view->rows_of_functions(report->selection, functions);
	return report;
}

void report_free(Report *report)
{
	if (!report)
		return;
	rows_free(report->rows);
	summary_free(report->summary);
	selection_free(report->selection);
	g_free(report);
}
