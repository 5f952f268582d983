#include "output/brief.h"

#include <math.h>

#include "output/report.h"

enum { TOP_FUNCTIONS = 10, TOP_WAITS = 5 };

/* Fewer columns than a report has, to fit an ordinary terminal. */
static const ReportView top_functions = {
	.rows = rows_flat,
	.text_columns = { COLUMN_SELF_PCT, COLUMN_SELF, COLUMN_SELF_SAMPLES, COLUMN_TOTAL_PCT,
	                  COLUMN_SHORT_NAME },
};

static uint32_t rows_with_self_cost(const Rows *rows, uint32_t limit)
{
	uint32_t count = 0;

	while (count < MIN(rows->array->len, limit) && !cost_is_zero(rows_at(rows, count)->self))
		count++;
	return count;
}

/* Against the duration too, since idle threads beside a busy one do not make a program wait. */
static bool mostly_waited(const Selection *selection)
{
	double running_ns = selection->states[STATE_RUNNING].ns;
	double waiting_ns = selection->states[STATE_RUNNABLE].ns + selection->states[STATE_BLOCKED].ns;

	return waiting_ns > running_ns &&
	       2 * running_ns < (double)selection->profile->counters.duration_ns;
}

static void write_waits(FILE *out, const Profile *profile)
{
	g_autoptr(Report) waits =
	    report_new(profile, &(Filter){ .metric = METRIC_WAIT }, report_view_find("waits"), NULL);
	double waiting_ns = waits->selection->total.ns;
	double all_ns = waiting_ns + waits->selection->states[STATE_RUNNING].ns;

	fprintf(out, "\nThe target mostly waited: %.0f%% of its threads' time.\n",
	        floor(100 * waiting_ns / all_ns));
	report_write_text_table(out, waits, TOP_WAITS);
	fputs("`cgattach report --metric wait` shows in which functions.\n", out);
}

void brief_write(FILE *out, const Profile *profile)
{
	g_autoptr(Report) flat = report_new(profile, &filter_default, &top_functions, NULL);
	bool waited = mostly_waited(flat->selection);

	report_write_text_summary(out, flat);
	fputc('\n', out);
	if (flat->summary->emptiness)
		fprintf(out, "%s\n", flat->summary->emptiness);
	else
		report_write_text_table(out, flat, rows_with_self_cost(flat->rows, TOP_FUNCTIONS));
	if (waited)
		write_waits(out, profile);
}
