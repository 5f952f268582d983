#include <string.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/filters.h"
#include "cli/stream.h"
#include "export/callgrind.h"
#include "export/dot.h"
#include "export/folded.h"
#include "export/pprof.h"
#include "export/speedscope.h"
#include "export/svg.h"

static const char introduction[] =
    "Convert a saved profile for another tool.\n"
    "\n"
    "  cgattach export --format svg -o flame.svg               a flame graph\n"
    "  cgattach export --format dot | dot -Tpng > calls.png    a call graph\n"
    "  cgattach export run.cgp --format pprof -o run.pb.gz     for go tool pprof";

typedef struct {
	const char *name;
	void (*write)(FILE *out, const Selection *selection);
	void (*write_graph)(FILE *out, const Selection *selection, const GraphLimits *limits);
	bool binary;
} Format;

static const Format formats[] = {
	{ "folded", .write = folded_write },         { "pprof", .write = pprof_write, .binary = true },
	{ "speedscope", .write = speedscope_write }, { "callgrind", .write = callgrind_write },
	{ "dot", .write_graph = dot_write },         { "svg", .write = svg_write },
};

static char *list_formats(void)
{
	GString *list = g_string_new(NULL);

	for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
		g_string_append_printf(list, "%s%s", i ? ", " : "One of: ", formats[i].name);
	return g_string_free(list, FALSE);
}

static const Format *find_format(const char *name, const char *choices, GError **error)
{
	for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
		if (g_strcmp0(name, formats[i].name) == 0)
			return &formats[i];
	if (name)
		cli_reject(error, "--format: '%s' is unknown. %s", name, choices);
	else
		cli_reject(error, "export needs --format. %s", choices);
	return NULL;
}

int command_export(char **argv)
{
	g_auto(ReadOptions) options = { 0 };
	g_autoptr(GError) error = NULL;
	g_autofree char *format_name = NULL;
	g_autofree char *output = NULL;
	g_autofree char *max_percent = NULL;
	g_autofree char *choices = list_formats();
	const GOptionEntry entries[] = {
		{ "format", 0, 0, G_OPTION_ARG_FILENAME, &format_name, choices, "FORMAT" },
		{ "output", 'o', 0, G_OPTION_ARG_FILENAME, &output, "Write to OUT, not to standard output",
		  "OUT" },
		{ "max-percent", 0, 0, G_OPTION_ARG_FILENAME, &max_percent, MAX_PERCENT_HELP, "P" },
		G_OPTION_ENTRY_NULL,
	};

	if (!read_options_parse(&options, introduction, entries, argv, &error))
		return cli_fail(error);
	const Format *format = find_format(format_name, choices, &error);
	GraphLimits limits;
	if (!format || !graph_limits_parse(&limits, &options, max_percent, format->write_graph, &error))
		return cli_fail(error);
	g_autoptr(Profile) profile = read_options_load(&options, &error);
	FILE *out = profile ? stream_open(output, &error) : NULL;
	if (!out)
		return cli_fail(error);
	if (format->binary && isatty(fileno(out))) {
		stream_close(out, output);
		cli_reject(
		    &error,
		    "%s is a binary format, and the output is a terminal. Add -o FILE, or redirect it.",
		    format->name);
		return cli_fail(error);
	}
	g_autoptr(Selection) selection = selection_new(profile, &options.filter);
	g_autoptr(Summary) summary = summary_new(selection, false);
	stream_say_caveats(summary);
	if (format->write_graph)
		format->write_graph(out, selection, &limits);
	else
		format->write(out, selection);
	return stream_close(out, output);
}
