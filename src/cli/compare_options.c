#include "cli/compare_options.h"

#include <math.h>
#include <string.h>

#include "cli/record_options.h"
#include "text/choices.h"

enum { DEFAULT_RUNS = 10, RUNS_MAX = 100000 };

static const Usage usage = {
	"BEFORE... --vs AFTER... | --cmd A --cmd B",
	"Tell whether a change made a program slower or faster, and in which function.\n"
	"\n"
	"  cgattach compare --runs 10 --cmd ./old --cmd ./new      record both in turn, then compare\n"
	"  cgattach compare old/*.cgp --vs new/*.cgp               compare saved runs\n"
	"  cgattach compare a*.cgp --vs b*.cgp --ops 52000,48500   per request that a server handled\n"
	"  cgattach compare --cmd ./old --cmd ./new --fail-above 5     a gate for CI\n"
	"  cgattach compare --cmd ./old --cmd ./new --metric allocs    who allocates more",
	"A verdict needs two runs a side. With --cmd, it records what --metric needs."
};

/* The formats of a report, and then the exports that can draw a comparison. */
static const char *format_name(size_t index)
{
	if (index < FORMAT_COUNT)
		return report_format_names[index];
	const ExportFormat *format = &export_formats[index - FORMAT_COUNT];

	return format->write ? "" : format->name;
}

static const Choices formats = { "--format", "format", format_name };

static bool take_format(CompareOptions *options, const char *name, GError **error)
{
	int index = name ? choices_find(&formats, name, error) : FORMAT_TEXT;

	if (index >= FORMAT_COUNT)
		options->chart = &export_formats[index - FORMAT_COUNT];
	else if (index >= 0)
		options->format = (ReportFormat)index;
	return index >= 0;
}

static gboolean take_vs(const char *option, const char *text G_GNUC_UNUSED, void *data,
                        GError **error)
{
	CompareOptions *options = data;
	bool first = options->side == BEFORE;

	options->side = AFTER;
	return first || cli_reject(error, "%s is given twice; a comparison has two sides", option);
}

static gboolean take_file(const char *option G_GNUC_UNUSED, const char *text, void *data,
                          GError **error G_GNUC_UNUSED)
{
	CompareOptions *options = data;

	g_ptr_array_add(options->files[options->side], g_strdup(text));
	return true;
}

static gboolean take_operations(const char *option, const char *text, void *data, GError **error)
{
	CompareOptions *options = data;
	g_auto(GStrv) words = g_strsplit_set(text, ", \t\r\n", -1);

	options->basis = BASIS_OPERATION;
	for (char **word = words; *word; word++) {
		char *end = NULL;
		double count = g_ascii_strtod(*word, &end);

		if (!**word)
			continue;
		if (*end || !(count >= 1e-9 && count <= 1e30) ||
		    (**word == '0' && g_ascii_isdigit((*word)[1])))
			return cli_reject(error,
			                  "%s: '%s' is not a count above 0; commas go between counts, as in "
			                  "52000,48500",
			                  option, *word);
		g_array_append_val(options->operations, count);
	}
	return true;
}

static gboolean take_gate(const char *option, const char *text, void *data, GError **error)
{
	return cli_parse_percent(option, text, INFINITY, &((CompareOptions *)data)->fail_above_pct,
	                         error);
}

static gboolean take_count(const char *option, const char *text, void *data, GError **error)
{
	RunPlan *plan = &((CompareOptions *)data)->plan;
	bool is_runs = strcmp(option, "--runs") == 0;
	guint64 count = 0;

	if (!g_ascii_string_to_unsigned(text, 10, is_runs, RUNS_MAX, &count, NULL))
		return cli_reject(error, "%s: '%s' is not a number from %d to %d", option, text, is_runs,
		                  RUNS_MAX);
	*(is_runs ? &plan->runs : &plan->warmups) = (uint32_t)count;
	return true;
}

static gboolean pass_on(const char *option, const char *text, void *data,
                        GError **error G_GNUC_UNUSED)
{
	GPtrArray *words = ((CompareOptions *)data)->plan.options;

	g_ptr_array_add(words, g_strdup(option));
	if (text)
		g_ptr_array_add(words, g_strdup(text));
	return true;
}

/* Left to the recorder, a bad option would look like a failure of the first command. */
static bool check_recording(const GPtrArray *options, GError **error)
{
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

	g_strv_builder_add(builder, "cgattach");
	for (guint i = 0; i < options->len; i++)
		g_strv_builder_add(builder, options->pdata[i]);
	g_strv_builder_add_many(builder, "--", "true", NULL);
	g_auto(GStrv) words = g_strv_builder_end(builder);
	g_auto(RecordArguments) arguments = { 0 };

	return record_arguments_parse(&arguments, NULL, words, error) &&
	       counter_choice_check(&arguments.record.events, error);
}

static bool check_commands(CompareOptions *options, GError **error)
{
	RunPlan *plan = &options->plan;
	const char *needed = metrics[options->read.filter.metric].option;

	if (options->files[BEFORE]->len + options->files[AFTER]->len > 0)
		return cli_reject(error,
		                  "give either profiles or --cmd, not both; a command with arguments needs "
		                  "quotes: --cmd './app --fast'");
	if (g_strv_length(plan->commands) != SIDE_COUNT)
		return cli_reject(error, "give --cmd twice: the command before the change, and after it");
	for (Side side = 0; side < SIDE_COUNT; side++)
		if (!plan->commands[side][strspn(plan->commands[side], " \t\n")])
			return cli_reject(error, "--cmd: the %s command is empty", side ? "second" : "first");
	plan->runs = plan->runs ? plan->runs : DEFAULT_RUNS;
	if (needed) /* first, so that the user's options can refine it */
		g_ptr_array_insert(plan->options, 0, g_strdup(needed));
	return check_recording(plan->options, error);
}

static bool check_files(CompareOptions *options, GError **error)
{
	const RunPlan *plan = &options->plan;
	GPtrArray *before = options->files[BEFORE], *after = options->files[AFTER];

	if (plan->runs || plan->warmups || plan->keep)
		return cli_reject(error, "--runs, --warmup and --keep go with --cmd A --cmd B");
	if (plan->options->len > 0)
		return cli_reject(error, "%s and other recording options go with --cmd A --cmd B",
		                  (const char *)plan->options->pdata[0]);
	if (options->side == BEFORE && before->len == SIDE_COUNT)
		g_ptr_array_add(after, g_ptr_array_steal_index(before, 1));
	if (before->len > 0 && after->len > 0)
		return true;
	if (options->side == AFTER)
		return cli_reject(error, "there is no profile %s --vs", after->len ? "before" : "after");
	return cli_reject(error, "compare needs BEFORE... --vs AFTER..., or --cmd A --cmd B; --help "
	                         "has examples");
}

static bool check_basis(CompareOptions *options, bool share, GError **error)
{
	uint32_t given = options->operations->len;
	uint32_t files = options->files[BEFORE]->len + options->files[AFTER]->len;

	if (share && options->basis == BASIS_OPERATION)
		return cli_reject(error, "give either --share or --ops, not both");
	if (share)
		options->basis = BASIS_SHARE;
	if (options->basis != BASIS_OPERATION || given == SIDE_COUNT || (files && given == files))
		return true;
	if (files > SIDE_COUNT)
		return cli_reject(error,
		                  "--ops needs a count for each side, or for each of the %u "
		                  "profiles, but has %u",
		                  files, given);
	return cli_reject(error, "--ops needs a count for each side, but has %u", given);
}

bool compare_options_parse(CompareOptions *options, char **argv, GError **error)
{
	const GOptionArg text = G_OPTION_ARG_FILENAME, call = G_OPTION_ARG_CALLBACK;
	const int bytes = G_OPTION_FLAG_FILENAME;
	RunPlan *plan = &options->plan;
	g_autofree char *format = NULL;
	g_autofree char *max_percent = NULL;
	g_autofree char *format_names = choices_list(&formats);
	gboolean share = FALSE, no_tui = FALSE;
	const GOptionEntry entries[] = {
		{ "vs", 0, G_OPTION_FLAG_NO_ARG, call, take_vs, "The runs after the change follow", NULL },
		{ "cmd", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &plan->commands,
		  "A shell command to record; give two", "COMMAND" },
		{ "runs", 0, 0, call, take_count, "Record each command N times (10)", "N" },
		{ "warmup", 0, 0, call, take_count, "First run each N times, uncounted", "N" },
		{ "rate", 'F', bytes, call, pass_on, "Samples per second per thread (500)", "HZ" },
		{ "alloc", 0, G_OPTION_FLAG_NO_ARG, call, pass_on, "Record allocations too", NULL },
		{ "alloc-interval", 0, bytes, call, pass_on, "Mean bytes between their stacks; 0 for all",
		  "BYTES" },
		{ "leaks", 0, G_OPTION_FLAG_NO_ARG, call, pass_on, "Record frees too", NULL },
		{ "event", 0, bytes, call, pass_on, "Record this event too", "NAME" },
		{ "keep", 0, 0, text, &plan->keep, "Keep the profiles in DIR", "DIR" },
		{ "share", 0, 0, G_OPTION_ARG_NONE, &share, "Compare shares of each run's cost", NULL },
		{ "ops", 0, 0, call, take_operations, "Divide by a count for each side, or each file",
		  "N,N..." },
		{ "fail-above", 0, 0, call, take_gate, "Exit with 1 if worse by over PCT percent", "PCT" },
		{ "format", 0, 0, text, &format, format_names, "FORMAT" },
		{ "output", 'o', 0, text, &options->output, OUTPUT_HELP, "OUT" },
		{ "max-percent", 0, 0, text, &max_percent, MAX_PERCENT_HELP, "P" },
		{ "no-tui", 0, 0, G_OPTION_ARG_NONE, &no_tui, "Print the text instead of browsing", NULL },
		{ G_OPTION_REMAINING, 0, G_OPTION_FLAG_FILENAME, call, take_file, NULL, NULL },
		G_OPTION_ENTRY_NULL,
	};

	*options = (CompareOptions){ .files = { g_ptr_array_new_with_free_func(g_free),
		                                    g_ptr_array_new_with_free_func(g_free) },
		                         .plan.options = g_ptr_array_new_with_free_func(g_free),
		                         .operations = g_array_new(FALSE, FALSE, sizeof(double)),
		                         .fail_above_pct = NAN };
	g_auto(GStrv) rest =
	    read_options_parse_words(&options->read, &usage, entries, false, argv, error);
	options->may_browse = !no_tui && !format && !options->output && isnan(options->fail_above_pct);
	return rest && (plan->commands ? check_commands : check_files)(options, error) &&
	       check_basis(options, share, error) && take_format(options, format, error) &&
	       graph_limits_parse(&options->limits, &options->read, max_percent, options->chart, error);
}

void compare_options_clear(CompareOptions *options)
{
	read_options_clear(&options->read);
	g_ptr_array_unref(options->files[BEFORE]);
	g_ptr_array_unref(options->files[AFTER]);
	g_array_unref(options->operations);
	g_strfreev(options->plan.commands);
	g_ptr_array_unref(options->plan.options);
	g_free(options->plan.keep);
	g_free(options->output);
}

double compare_options_operations(const CompareOptions *options, Side side, uint32_t run)
{
	uint32_t of_file = run + (side == AFTER ? options->files[BEFORE]->len : 0);

	if (options->basis != BASIS_OPERATION)
		return 1;
	return g_array_index(options->operations, double,
	                     options->operations->len == SIDE_COUNT ? side : of_file);
}
