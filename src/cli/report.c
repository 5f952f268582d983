/* cgattach report */
#include <string.h>

#include "cli/output.h"
#include "cli/read_options.h"
#include "profile/contents.h"
#include "profile/pattern.h"
#include "report/report_data.h"
#include "report/report_text.h"
#include "report/views.h"
#include "text/choices.h"

static const char introduction[] =
    "Print a table from a saved profile.\n"
    "\n"
    "  cgattach report                                  the hottest functions\n"
    "  cgattach report --view lines --mine              the hottest lines of your own code\n"
    "  cgattach report --view source --function parse   one function, line by line\n"
    "  cgattach report run.cgp --metric wait --format json";

typedef struct {
	ReadOptions read;
	const ReportView *view;
	ReportFormat format;
	char **functions;
	char *output;
} ReportOptions;

static void report_options_clear(ReportOptions *options)
{
	read_options_clear(&options->read);
	g_strfreev(options->functions);
	g_free(options->output);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ReportOptions, report_options_clear)

static const char *view_name(size_t index)
{
	return report_views[index].name;
}

static const char *function_view_name(size_t index)
{
	return report_views[index].rows ? "" : report_views[index].name;
}

static const char *format_name(size_t index)
{
	return report_format_names[index];
}

static const Choices views = { "--view", "view", view_name };
static const Choices formats = { "--format", "format", format_name };

static bool parse(ReportOptions *options, char **argv, GError **error)
{
	g_autofree char *view = NULL;
	g_autofree char *format = NULL;
	g_autofree char *all_views = choices_list(&views);
	g_autofree char *function_views = choices_list(&(Choices){ .name_at = function_view_name });
	g_autofree char *function_help = g_strconcat("The function for --view ", function_views, NULL);
	const GOptionEntry entries[] = {
		{ "view", 0, 0, G_OPTION_ARG_FILENAME, &view, all_views, "VIEW" },
		{ "format", 0, 0, G_OPTION_ARG_FILENAME, &format, "text (default), csv or json", "FORMAT" },
		{ "function", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options->functions, function_help,
		  "PATTERN" },
		{ "output", 'o', 0, G_OPTION_ARG_FILENAME, &options->output, OUTPUT_HELP, "OUT" },
		G_OPTION_ENTRY_NULL,
	};
	int view_index = 0, format_index = FORMAT_TEXT;

	if (!read_options_parse(&options->read, introduction, entries, argv, error) ||
	    (view && (view_index = choices_find(&views, view, error)) < 0) ||
	    (format && (format_index = choices_find(&formats, format, error)) < 0))
		return false;
	options->view = &report_views[view_index];
	options->format = (ReportFormat)format_index;
	if (options->functions && options->view->rows)
		return cli_reject(error, "--function goes with --view %s; --focus narrows any view",
		                  function_views);
	return options->functions || !options->view->list ||
	       cli_reject(error,
	                  "--view %s needs --function PATTERN; `cgattach report` lists the functions",
	                  view);
}

/* Whether each pattern matches a function of the profile, whatever the filters. */
static bool check_patterns(char **patterns, const Profile *profile, GError **error)
{
	for (; patterns && *patterns; patterns++) {
		g_autofree bool *matched = pattern_mark_functions((char *[]){ *patterns, NULL }, profile);
		if (memchr(matched, true, profile->functions->len))
			continue;
		g_autofree char *near = pattern_suggest_functions(profile, *patterns);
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
	const MetricInfo *metric = &metrics[report->selection->filter.metric];

	if (report->rows->array->len > 0 || report->rows->cut > 0 || report->summary->emptiness)
		return;
	if (report->view->list && metric->source->table != FROM_SAMPLES)
		cli_say("no function that matches --function has any %s under these filters", metric->name);
	else if (report->view->list)
		cli_say("no function that matches --function has %s time under these filters; try --metric "
		        "wall",
		        metric->name);
	else
		cli_say("no function shown matches --function; a pattern must match a whole name, as "
		        "'*part*' does");
}

int command_report(char **argv)
{
	g_auto(ReportOptions) options = { .view = report_views };
	g_autoptr(GError) error = NULL;

	if (!parse(&options, argv, &error))
		return cli_fail(error);
	options.read.filter.metric = options.read.metric_given
	                                 ? report_view_metric(options.view, options.read.filter.metric)
	                                 : options.view->metric;
	g_autoptr(Profile) profile = read_options_load(&options.read, &error);
	Filter filter = options.read.filter;
	bool is_text = options.format == FORMAT_TEXT;

	if (!options.read.threshold_given && is_text && !options.functions) {
		filter.min_percent = options.view->text_min_percent;
		filter.keeps_visited_lines = true;
	}
	if (!profile || (options.view->list && !check_patterns(options.functions, profile, &error)))
		return cli_fail(error);
	g_autofree char *option = g_strconcat("--view ", options.view->name, NULL);
	if (options.view->needs_time_order && !profile_require_time_order(profile, option, &error))
		return cli_fail(error);
	FILE *out = output_open(options.output, &error);
	if (!out)
		return cli_fail(error);
	g_autoptr(Report) report =
	    report_new(profile, &filter, options.view, options.functions, is_text);
	if (options.format == FORMAT_CSV)
		output_say_caveats(report->summary);
	if (options.functions)
		explain_no_rows(report);
	if (is_text)
		report_write_text(out, report);
	else
		report_write_data(out, report, options.format);
	return output_close(out, options.output);
}
