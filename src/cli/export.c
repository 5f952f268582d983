/* cgattach export */
#include <unistd.h>

#include "cli/output.h"
#include "cli/read_options.h"
#include "text/choices.h"

static const char introduction[] =
    "Convert a saved profile for another tool.\n"
    "\n"
    "  cgattach export --format svg -o flame.svg               a flame graph\n"
    "  cgattach export --format dot | dot -Tpng > calls.png    a call graph\n"
    "  cgattach export run.cgp --format pprof -o run.pb.gz     for go tool pprof";

static const char *format_name_at(size_t index)
{
	return export_formats[index].name;
}

static const Choices formats = { "--format", "format", format_name_at };

static const ExportFormat *find_format(const char *name, const char *output, GError **error)
{
	if (name) {
		int index = choices_find(&formats, name, error);
		return index < 0 ? NULL : &export_formats[index];
	}
	const ExportFormat *likely = export_formats;
	g_autofree char *all = choices_list(&formats);

	while (likely->name && !(output && g_str_has_suffix(output, likely->suffix)))
		likely++;
	if (likely->name)
		cli_reject(error, "export needs --format; for %s, add --format %s", output, likely->name);
	else
		cli_reject(error, "export needs --format, with %s", all);
	return NULL;
}

int command_export(char **argv)
{
	g_auto(ReadOptions) options = { 0 };
	g_autoptr(GError) error = NULL;
	g_autofree char *format_name = NULL;
	g_autofree char *output = NULL;
	g_autofree char *max_percent = NULL;
	g_autofree char *choices = choices_list(&formats);
	const GOptionEntry entries[] = {
		{ "format", 0, 0, G_OPTION_ARG_FILENAME, &format_name, choices, "FORMAT" },
		{ "output", 'o', 0, G_OPTION_ARG_FILENAME, &output, OUTPUT_HELP, "OUT" },
		{ "max-percent", 0, 0, G_OPTION_ARG_FILENAME, &max_percent, MAX_PERCENT_HELP, "P" },
		G_OPTION_ENTRY_NULL,
	};

	if (!read_options_parse(&options, introduction, entries, argv, &error))
		return cli_fail(error);
	const ExportFormat *format = find_format(format_name, output, &error);
	GraphLimits limits;
	if (!format || !graph_limits_parse(&limits, &options, max_percent, format, &error))
		return cli_fail(error);
	g_autoptr(Profile) profile = read_options_load(&options, &error);
	FILE *out = profile ? output_open(output, &error) : NULL;
	if (!out)
		return cli_fail(error);
	if (format->is_binary && isatty(fileno(out))) {
		output_close(out, output);
		cli_say("%s is a binary format, and the output is a terminal. Add -o FILE, or redirect it.",
		        format->name);
		return EXIT_OWN_FAILURE;
	}
	options.filter.is_for_other_tool = !format->draw;
	g_autoptr(Selection) selection = selection_new(profile, &options.filter);
	g_autoptr(Summary) summary = summary_new(selection, false);
	output_say_caveats(summary);
	export_write(out, format, selection, &limits);
	return output_close(out, output);
}
