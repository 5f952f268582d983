#include "report/report.h"

#include <string.h>

#include "cli/command.h"
#include "cli/filters.h"
#include "cli/stream.h"
#include "profile/contents.h"
#include "profile/pattern.h"

static const char introduction[] =
    "Print a table from a saved profile.\n"
    "\n"
    "  cgattach report                                  the hottest functions\n"
    "  cgattach report --view lines --mine              the hottest lines of your own code\n"
    "  cgattach report --view source --function parse   one function, line by line\n"
    "  cgattach report run.cgp --metric wait --format json";

typedef struct {
	const char *name;
	void (*write)(FILE *out, const Report *report);
	bool has_summary, cuts;
} Format;

static const Format formats[] = {
	{ "text", report_write_text, .has_summary = true, .cuts = true },
	{ "csv", report_write_csv, .has_summary = false },
	{ "json", report_write_json, .has_summary = true },
};

typedef struct {
	ReadOptions read;
	const ReportView *view;
	const Format *format;
	char **functions;
	char *output;
} Request;

static void request_clear(Request *request)
{
	read_options_clear(&request->read);
	g_strfreev(request->functions);
	g_free(request->output);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Request, request_clear)

static char *list_views(void)
{
	GString *list = g_string_new(NULL);

	for (const ReportView *view = report_views; view->name; view++)
		cli_append_choice(list, view->name, !view[1].name);
	return g_string_free(list, FALSE);
}

static bool parse(Request *request, char **argv, GError **error)
{
	g_autofree char *view = NULL;
	g_autofree char *format = NULL;
	g_autofree char *views = list_views();
	const GOptionEntry entries[] = {
		{ "view", 0, 0, G_OPTION_ARG_FILENAME, &view, views, "VIEW" },
		{ "format", 0, 0, G_OPTION_ARG_FILENAME, &format, "text (default), csv or json", "FORMAT" },
		{ "function", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &request->functions,
		  "The function for --view source, asm, callers or calls", "PATTERN" },
		{ "output", 'o', 0, G_OPTION_ARG_FILENAME, &request->output,
		  "Write to OUT, not to standard output", "OUT" },
		G_OPTION_ENTRY_NULL,
	};

	if (!read_options_parse(&request->read, introduction, entries, argv, error))
		return false;
	request->view = view ? report_view_find(view) : report_views;
	for (size_t i = 0; i < G_N_ELEMENTS(formats) && !request->format; i++)
		if (!format || strcmp(format, formats[i].name) == 0)
			request->format = &formats[i];
	if (!request->view)
		cli_reject(error, "--view: '%s' is not %s", view, views);
	else if (!request->format)
		cli_reject(error, "--format: '%s' is not text, csv or json", format);
	else if (request->functions && request->view->rows)
		cli_reject(
		    error,
		    "--function goes with --view callers, calls, source or asm; --focus narrows any view");
	else if (!request->functions && request->view->list)
		cli_reject(error,
		           "--view %s needs --function PATTERN; `cgattach report` lists the functions",
		           view);
	else
		return true;
	return false;
}

/* Whether each pattern matches a function of the profile, whatever the filters. */
static bool check_patterns(char **patterns, const Profile *profile, GError **error)
{
	for (; patterns && *patterns; patterns++) {
		g_autofree bool *matched = pattern_mark_functions((char *[]){ *patterns, NULL }, profile);
		if (memchr(matched, true, profile->functions->len))
			continue;
		g_autofree char *near = near_function_names(profile, *patterns);
		if (near)
			return cli_reject(error,
			                  "--function: no sampled function matches '%s'; did you mean %s?",
			                  *patterns, near);
		return cli_reject(error,
		                  "--function: no sampled function matches '%s'; a pattern must match a "
		                  "whole name, as '*part*' does",
		                  *patterns);
	}
	return true;
}

static void explain_no_rows(const Report *report)
{
	if (report->rows->array->len > 0 || report->rows->cut > 0 || report->summary->emptiness)
		return;
	if (report->view->list && !metric_is_time(report->selection->filter.metric))
		cli_say("no function that matches --function has any %s under these filters",
		        metrics[report->selection->filter.metric].name);
	else if (report->view->list)
		cli_say("no function that matches --function has %s time under these filters; try --metric "
		        "wall",
		        metrics[report->selection->filter.metric].name);
	else
		cli_say("no function shown matches --function; a pattern must match a whole name, as "
		        "'*part*' does");
}

int command_report(char **argv)
{
	g_auto(Request) request = { 0 };
	g_autoptr(GError) error = NULL;

	if (!parse(&request, argv, &error))
		return cli_fail(error);
	request.read.filter.metric = request.read.metric_given
	                                 ? report_view_metric(request.view, request.read.filter.metric)
	                                 : request.view->metric;
	g_autoptr(Profile) profile = read_options_load(&request.read, &error);
	Filter filter = request.read.filter;

	if (!request.read.threshold_given && request.format->cuts && !request.functions) {
		filter.min_percent = request.view->text_min_percent;
		filter.spares_visited = true;
	}
	if (!profile || (request.view->list && !check_patterns(request.functions, profile, &error)))
		return cli_fail(error);
	g_autofree char *option = g_strconcat("--view ", request.view->name, NULL);
	if (request.view->needs_time_order && !profile_require_time_order(profile, option, &error))
		return cli_fail(error);
	FILE *out = stream_open(request.output, &error);
	if (!out)
		return cli_fail(error);
	g_autoptr(Report) report =
	    report_new(profile, &filter, request.view, request.functions, request.format->cuts);
	if (!request.format->has_summary)
		stream_say_caveats(report->summary);
	if (request.functions)
		explain_no_rows(report);
	request.format->write(out, report);
	return stream_close(out, request.output);
}
