/* cgattach compare */
#include <math.h>

#include "cli/compare_options.h"
#include "cli/output.h"
#include "cli/view.h"
#include "profile/contents.h"
#include "profile/file/reader.h"
#include "report/comparison_data.h"
#include "report/comparison_text.h"
#include "table/comparison_words.h"

enum { EXIT_REGRESSION = 1 };

typedef struct {
	const CompareOptions *options;
	RunSet *set;
	uint32_t taken[SIDE_COUNT];
} RunLoader;

static bool take_run(void *data, Side side, const char *path, const char *name, GError **error)
{
	RunLoader *loader = data;
	const CompareOptions *options = loader->options;
	g_autoptr(Profile) profile = profile_read(path, error);

	if (!profile)
		return false;
	if (!totals_check_filter(profile, &options->read.filter, error)) {
		if (!profile_has_metric(profile, options->read.filter.metric))
			g_prefix_error(error, "%s: ", name);
		return false;
	}
	if (options->plan.commands)
		profile->command = profile_string(profile, options->plan.commands[side]);
	run_set_add(loader->set, side, profile, name,
	            compare_options_operations(options, side, loader->taken[side]++));
	return true;
}

static int take_files(RunLoader *loader)
{
	const CompareOptions *options = loader->options;
	g_autoptr(GError) error = NULL;

	for (Side side = 0; side < SIDE_COUNT; side++) {
		for (uint32_t i = 0; i < options->files[side]->len; i++) {
			const char *path = options->files[side]->pdata[i];
			if (!take_run(loader, side, path, path, &error))
				return cli_fail(error);
		}
	}
	return 0;
}

static int present(const Comparison *comparison, const CompareOptions *options, bool is_complete)
{
	g_autoptr(GError) error = NULL;
	bool has_summary = !options->chart && options->format != FORMAT_CSV;
	int status = 0;

	if (is_complete && options->may_browse && view_is_possible())
		status = view_comparison(comparison);
	FILE *out = output_open(options->output, &error);
	if (!out)
		return cli_fail(error);
	if (!has_summary || options->output) {
		g_autofree char *headline = comparison_headline(comparison);
		cli_say("%s", headline);
	}
	for (uint32_t i = 0; !has_summary && i < comparison->notes->len; i++)
		cli_say("%s", (const char *)comparison->notes->pdata[i]);
	if (options->chart)
		export_write_comparison(out, options->chart, comparison, &options->limits);
	else if (options->format == FORMAT_TEXT)
		comparison_write_text(out, comparison, options->read.threshold_given);
	else
		comparison_write_data(out, comparison, options->format);
	int write_status = output_close(out, options->output);
	return status ? status : write_status;
}

/* The exit status under --fail-above. */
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
	        metric_unit(comparison->filter.metric)->excessive, percent);
	return EXIT_REGRESSION;
}

int command_compare(char **argv)
{
	g_autoptr(GError) error = NULL;
	g_auto(CompareOptions) options;

	if (!compare_options_parse(&options, argv, &error) || !output_check(options.output, &error))
		return cli_fail(error);
	g_autoptr(RunSet) set = run_set_new(&options.read.filter, options.basis);
	RunLoader loader = { &options, set, { 0 } };
	int status = options.plan.commands ? run_plan_record(&options.plan, take_run, &loader)
	                                   : take_files(&loader);

	/* What was measured before an interruption is still worth showing. */
	if (status == EXIT_OWN_FAILURE || loader.taken[AFTER] == 0)
		return status;
	if (status)
		cli_say("interrupted; comparing the runs so far");
	g_autoptr(Comparison) comparison = comparison_new(set, &error);
	if (!comparison)
		return cli_fail(error);
	int shown = present(comparison, &options, status == 0);
	return status ? status : shown ? shown : gate(comparison, options.fail_above_pct);
}
