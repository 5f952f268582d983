#include "report/brief.h"

#include <math.h>
#include <string.h>

#include "profile/contents.h"
#include "profile/heap_figures.h"
#include "report/probe_text.h"
#include "report/report_text.h"
#include "report/views.h"

enum { TOP_FUNCTIONS = 10, TOP_WAITS = 5, TOP_PLACES = 5 };

/* By function: whether it is ever the user's own code or called from that, unlike the start-up code
 * of the C library and of runtimes. */
static bool *mark_past_start_up(const Selection *selection)
{
	const Profile *profile = selection->profile;
	const bool *own = selection->ownership->own;
	g_autofree bool *started = g_new0(bool, selection->node_count);
	bool *marks = g_new0(bool, profile->functions->len);

	for (uint32_t at = 1; at < selection->node_count; at++) {
		const StackNode *node = &selection->nodes[at];
		uint32_t function = node->frame.function;
		/* A stripped program's _start has no name. */
		bool entry = !node->parent && strstr(profile_function(profile, function)->name, "+0x");

		started[at] = started[node->parent] || (own[function] && !entry);
		marks[function] |= started[at];
	}
	return marks;
}

/* Functions with self cost, then the costliest callers. */
static Rows *rows_top(const Selection *selection)
{
	g_autoptr(Rows) flat = rows_flat(selection);
	g_autofree bool *past_start_up = mark_past_start_up(selection);
	Rows *rows = rows_new();

	for (uint32_t at = 0; at < flat->array->len; at++) {
		const Row *row = rows_at(flat, at);
		if (!cost_is_zero(row->self) || past_start_up[row->function])
			rows_append(rows, *row);
	}
	return rows;
}

/* Fewer columns than a report has, to fit an ordinary terminal. */
static const ReportView top_functions = {
	.rows = rows_top,
	.text_columns = { COLUMN_SELF_PCT, COLUMN_SELF, COLUMN_SELF_SAMPLES, COLUMN_TOTAL_PCT,
	                  COLUMN_SHORT_NAME },
};

/* The time on a CPU must also be under half the duration: a program with one busy thread is not
 * waiting, however many idle threads it has. */
static bool mostly_waited(const Selection *selection)
{
	double running_ns = selection->states[STATE_RUNNING].amount;
	double waiting_ns =
	    selection->states[STATE_RUNNABLE].amount + selection->states[STATE_BLOCKED].amount;

	return waiting_ns > running_ns &&
	       2 * running_ns < (double)selection->profile->counters.duration_ns;
}

static void write_table(FILE *out, const Report *report, uint32_t limit)
{
	g_auto(TextPage) page = text_page_init(out, report->selection);

	page.limit = limit;
	text_page_write_table(&page, report->rows, report->text_columns);
}

static void write_waits(FILE *out, const Profile *profile)
{
	g_autoptr(Report) waits = report_new(profile, &(Filter){ .metric = METRIC_WAIT },
	                                     report_view_find("waits"), NULL, true);
	double waiting_ns = waits->selection->total.amount - waits->selection->task_waits.amount;
	double all_ns = waiting_ns + waits->selection->states[STATE_RUNNING].amount;

	fprintf(out, "\nThe target mostly waited: %.0f%% of its threads' time.%s\n",
	        floor(100 * waiting_ns / all_ns),
	        cost_is_zero(waits->selection->task_waits) ? ""
	                                                   : " The list has goroutines' waits too.");
	write_table(out, waits, TOP_WAITS);
	fputs("`cgattach report --metric wait` shows in which functions.\n", out);
}

static Rows *rows_top_places(const Selection *selection)
{
	Rows *rows = rows_lines(selection);
	uint32_t count = 0;

	while (count < rows->array->len && rows_at(rows, count)->self.amount > 0)
		count++;
	g_array_set_size(rows->array, count);
	return rows;
}

static const ReportView top_places = {
	.rows = rows_top_places,
	.text_columns = { COLUMN_SELF_PCT, COLUMN_SELF, COLUMN_PLACE, COLUMN_SHORT_NAME },
};

/* As in the browser's Overview. */
static void write_own_lines(TextPage *page, const Selection *selection)
{
	g_autoptr(Rows) lines = rows_own_lines(selection, TOP_PLACES);

	if (lines->array->len == 0)
		return;
	fputs("\nHottest lines of your code, with their library calls:\n", page->out);
	text_page_write_table(page, lines, top_places.text_columns);
}

static const char *certainty(const Selection *selection)
{
	if (selection->exact)
		return "exact";
	return metrics[selection->filter.metric].source->has_counted_total &&
	               heap_figures_are_exact(selection->profile)
	           ? "incomplete"
	           : "estimated";
}

/* With --mine, or in most programs the top line would be in some container's allocator. */
static void write_places(FILE *out, const Profile *profile, Metric metric)
{
	g_autoptr(Report) places =
	    report_new(profile, &(Filter){ .metric = metric, .mine = true }, &top_places, NULL, true);

	if (places->summary->emptiness && places->selection->total.amount > 0)
		fprintf(out, "\n%s\n", places->summary->emptiness);
	if (places->rows->array->len == 0)
		return;
	fprintf(out, "\n%s by your own lines (%s; --metric %s):\n", metrics[metric].title,
	        certainty(places->selection), metrics[metric].name);
	write_table(out, places, TOP_PLACES);
}

static void write_types(FILE *out, const Profile *profile)
{
	g_autoptr(Report) types = report_new(profile, &(Filter){ .metric = METRIC_ALLOC_BYTES },
	                                     report_view_find("types"), NULL, true);

	if (types->rows->array->len == 0)
		return;
	fprintf(out, "\nAllocated bytes by type (%s; --view types):\n", certainty(types->selection));
	write_table(out, types, TOP_PLACES);
}

void brief_write(FILE *out, const Profile *profile)
{
	g_autoptr(Report) flat = report_new(profile, &filter_default, &top_functions, NULL, true);
	g_auto(TextPage) page = text_page_init(out, flat->selection);

	page.limit = TOP_FUNCTIONS;
	report_write_summary(&page, flat);
	fputc('\n', out);
	if (flat->summary->emptiness)
		fprintf(out, "%s\n", flat->summary->emptiness);
	else
		text_page_write_table(&page, flat->rows, flat->text_columns);
	write_own_lines(&page, flat->selection);
	if (mostly_waited(flat->selection))
		write_waits(out, profile);
	for (Metric metric = 0; metric < METRIC_COUNT; metric++)
		if (metrics[metric].is_in_brief && profile_has_metric(profile, metric))
			write_places(out, profile, metric);
	if (profile->counters.gc_blocks)
		write_types(out, profile);
	probe_text_write_brief(&page);
}
