/* cgattach compare */
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/compare_options.h"
#include "cli/stream.h"
#include "cli/view.h"
#include "export/dot.h"
#include "export/svg.h"
#include "profile/contents.h"
#include "profile/file/reader.h"
#include "report/compared.h"
#include "table/comparison_words.h"
#include "tui/browser.h"

enum { EXIT_REGRESSION = 1 };

static void write_text(FILE *out, const Comparison *comparison, const CompareOptions *options)
{
	compared_write_text(out, comparison, options->read.threshold_given);
}

static void write_csv(FILE *out, const Comparison *comparison,
                      const CompareOptions *options G_GNUC_UNUSED)
{
	compared_write_csv(out, comparison);
}

static void write_json(FILE *out, const Comparison *comparison,
                       const CompareOptions *options G_GNUC_UNUSED)
{
	compared_write_json(out, comparison);
}

static void write_dot(FILE *out, const Comparison *comparison, const CompareOptions *options)
{
	dot_write_comparison(out, comparison, &options->limits);
}

static void write_svg(FILE *out, const Comparison *comparison,
                      const CompareOptions *options G_GNUC_UNUSED)
{
	svg_write_comparison(out, comparison);
}

typedef struct {
	const char *name;
	void (*write)(FILE *out, const Comparison *comparison, const CompareOptions *options);
	bool has_summary;
} Format;

static const Format formats[] = {
	{ "text", write_text, .has_summary = true }, { "csv", write_csv, .has_summary = false },
	{ "json", write_json, .has_summary = true }, { "dot", write_dot, .has_summary = false },
	{ "svg", write_svg, .has_summary = false },
};

static char *list_formats(void)
{
	GString *list = g_string_new(NULL);

	for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
		cli_append_choice(list, formats[i].name, i + 1 == G_N_ELEMENTS(formats));
	return g_string_free(list, FALSE);
}

static const Format *find_format(const char *name)
{
	for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
		if (!name || strcmp(name, formats[i].name) == 0)
			return &formats[i];
	return NULL;
}

typedef struct {
	const CompareOptions *options;
	RunSet *set;
	uint32_t taken[SIDE_COUNT];
} Gatherer;

static bool take_run(void *data, Side side, const char *path, const char *name, GError **error)
{
	Gatherer *gatherer = data;
	const CompareOptions *options = gatherer->options;
	g_autoptr(Profile) profile = profile_load(path, error);

	if (!profile)
		return false;
	if (!totals_check_filter(profile, &options->read.filter, error)) {
		if (!profile_has_metric(profile, options->read.filter.metric))
			g_prefix_error(error, "%s: ", name);
		return false;
	}
	if (options->series.commands)
		profile->command = profile_string(profile, options->series.commands[side]);
	run_set_add(gatherer->set, side, profile, name,
	            compare_options_operations(options, side, gatherer->taken[side]++));
	return true;
}

static int take_files(Gatherer *gatherer)
{
	const CompareOptions *options = gatherer->options;
	g_autoptr(GError) error = NULL;

	for (Side side = 0; side < SIDE_COUNT; side++) {
		for (uint32_t i = 0; i < options->files[side]->len; i++) {
			const char *path = options->files[side]->pdata[i];
			if (!take_run(gatherer, side, path, path, &error))
				return cli_fail(error);
		}
	}
	return 0;
}

static int present(const Comparison *comparison, const CompareOptions *options,
                   const Format *format, bool may_browse)
{
	g_autoptr(GError) error = NULL;
	int status = 0;

	if (may_browse && !options->format && !options->output && !options->no_tui &&
	    isnan(options->fail_above_pct) && tcgetpgrp(STDIN_FILENO) == getpgrp() &&
	    browser_check_terminal(NULL))
		status = view_comparison(comparison);
	FILE *out = stream_open(options->output, &error);
	if (!out)
		return cli_fail(error);
	if (!format->has_summary || options->output) {
		g_autofree char *headline = comparison_headline(comparison);
		cli_say("%s", headline);
	}
	for (uint32_t i = 0; !format->has_summary && i < comparison->notes->len; i++)
		cli_say("%s", (const char *)comparison->notes->pdata[i]);
	format->write(out, comparison, options);
	int write_status = stream_close(out, options->output);
	return status ? status : write_status;
}

static int gate(const Comparison *comparison, double percent)
{
	if (isnan(percent))
		return 0;
	if (!comparison_has_verdict(comparison)) {
		cli_say("--fail-above cannot judge %s", comparison_is_tested(comparison)
		                                            ? "so few samples"
		                                            : "without two runs on each side");
		return EXIT_OWN_FAILURE;
	}
	if (!comparison_regresses(comparison, percent))
		return 0;
	cli_say("failed: significantly %s, by more than %g%%",
	        metric_is_time(comparison->filter.metric) ? "slower" : "higher", percent);
	return EXIT_REGRESSION;
}

int command_compare(char **argv)
{
	g_autoptr(GError) error = NULL;
	g_autofree char *choices = list_formats();
	g_auto(CompareOptions) options;

	if (!compare_options_parse(&options, choices, argv, &error) ||
	    !stream_check(options.output, &error))
		return cli_fail(error);
	const Format *format = find_format(options.format);
	if (!format) {
		cli_say("--format: '%s' is not %s", options.format, choices);
		return EXIT_OWN_FAILURE;
	}
	if (!graph_limits_parse(&options.limits, &options.read, options.max_percent,
	                        format->write == write_dot, &error))
		return cli_fail(error);
	g_autoptr(RunSet) set = run_set_new(&options.read.filter, options.basis);
	Gatherer gatherer = { &options, set, { 0 } };
	int status = options.series.commands ? series_record(&options.series, take_run, &gatherer)
	                                     : take_files(&gatherer);

	/* What was measured before an interruption is still worth showing. */
	if (status == EXIT_OWN_FAILURE || gatherer.taken[AFTER] == 0)
		return status;
	if (status)
		cli_say("interrupted; comparing the runs so far");
	g_autoptr(Comparison) comparison = comparison_new(set, &error);
	if (!comparison)
		return cli_fail(error);
	int shown = present(comparison, &options, format, status == 0);
	return status ? status : shown ? shown : gate(comparison, options.fail_above_pct);
}
