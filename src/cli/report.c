#include "output/report.h"

#include <string.h>

#include "cli/command.h"
#include "cli/filters.h"
#include "cli/stream.h"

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
	GString *list = g_string_new(report_views[0].name);

	for (const ReportView *view = report_views + 1; view->name; view++)
		g_string_append_printf(list, "%s%s", view[1].name ? ", " : " or ", view->name);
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
		  "With --view callers, only this function", "PATTERN" },
		{ "output", 'o', 0, G_OPTION_ARG_FILENAME, &request->output,
		  "Write to OUT, not to standard output", "OUT" },
		G_OPTION_ENTRY_NULL,
	};

	if (!read_options_parse(&request->read, "Print a table from a saved profile.", entries, argv,
	                        error))
		return false;
	request->view = view ? report_view_find(view) : report_views;
	for (size_t i = 0; i < G_N_ELEMENTS(formats) && !request->format; i++)
		if (!format || strcmp(format, formats[i].name) == 0)
			request->format = &formats[i];
	if (!request->view)
		cli_reject(error, "--view: '%s' is not %s", view, views);
	else if (!request->format)
		cli_reject(error, "--format: '%s' is not text, csv or json", format);
	else if (request->functions && !request->view->rows_of_functions)
		cli_reject(error, "--function goes with --view callers; --focus narrows any view");
	else
		return true;
	return false;
}

int command_report(int argc G_GNUC_UNUSED, char **argv)
{
	g_auto(Request) request = { 0 };
	g_autoptr(GError) error = NULL;

	if (!parse(&request, argv, &error))
		return cli_fail(error);
	Filter filter = request.read.filter;
	if (!request.read.metric_given || request.view->keeps_metric)
		filter.metric = request.view->metric;
	if (!request.read.threshold_given && request.format->cuts && !request.functions)
		filter.min_percent = request.view->text_min_percent;

	g_autoptr(Profile) profile = read_options_load(&request.read, &error);
	FILE *out = profile ? stream_open(request.output, request.read.path, &error) : NULL;
	if (!out)
		return cli_fail(error);
	g_autoptr(Report) report = report_new(profile, &filter, request.view, request.functions);
	if (!request.format->has_summary)
		stream_say_caveats(report->summary);
	if (request.functions && report->rows->array->len == 0 && !report->summary->emptiness)
		cli_say("no function shown matches --function; a pattern must match a whole name, as "
		        "'*part*' does");
	request.format->write(out, report);
	return stream_close(out, request.output);
}
