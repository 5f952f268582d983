#include "cli/read_options.h"

#include <string.h>

#include "analysis/totals.h"
#include "profile/file/reader.h"
#include "record/source/source_file.h"
#include "table/spans.h"
#include "text/choices.h"

static const char *metric_name(size_t index)
{
	return index < METRIC_COUNT ? metrics[index].name : NULL;
}

static const Choices metric_choices = { "--metric", "metric", metric_name };

static gboolean parse_metric(const char *option G_GNUC_UNUSED, const char *text, void *data,
                             GError **error)
{
	ReadOptions *options = data;
	int metric = choices_find(&metric_choices, text, error);

	options->metric_given = true;
	options->filter.metric = (Metric)MAX(metric, 0);
	return metric >= 0;
}

static gboolean parse_from(const char *option, const char *text, void *data, GError **error)
{
	return cli_parse_time(option, text, &((ReadOptions *)data)->filter.from_ns, error);
}

static gboolean parse_to(const char *option, const char *text, void *data, GError **error)
{
	int64_t *to_ns = &((ReadOptions *)data)->filter.to_ns;

	return cli_parse_time(option, text, to_ns, error) &&
	       (*to_ns > 0 || cli_reject(error, "%s must be later than the start", option));
}

static gboolean parse_frame(const char *option, const char *text, void *data, GError **error)
{
	ReadOptions *options = data;
	guint64 index = SLOWEST_FRAME;

	if (strcmp(text, "slowest") != 0 &&
	    !g_ascii_string_to_unsigned(text, 10, 0, SLOWEST_FRAME - 1, &index, NULL))
		return cli_reject(error, "%s: '%s' is not a frame's index or 'slowest'", option, text);
	options->frame_given = true;
	options->frame = (uint32_t)index;
	return true;
}

static gboolean parse_min_count(const char *option, const char *text, void *data, GError **error)
{
	ReadOptions *options = data;

	options->threshold_given = true;
	return g_ascii_string_to_signed(text, 10, 0, G_MAXINT64, &options->filter.min_count, NULL) ||
	       cli_reject(error, "%s: '%s' is not a number of samples", option, text);
}

static gboolean parse_min_percent(const char *option, const char *text, void *data, GError **error)
{
	ReadOptions *options = data;

	options->threshold_given = true;
	return cli_parse_percent(option, text, 100, &options->filter.min_percent, error);
}

bool graph_limits_parse(GraphLimits *limits, const ReadOptions *options, const char *max_percent,
                        const ExportFormat *format, GError **error)
{
	*limits = options->threshold_given ? (GraphLimits){ 0 } : graph_limits_readable;
	if (!max_percent)
		return true;
	if (!format || !format->is_call_graph)
		return cli_reject(error, "--max-percent is only for --format dot");
	if (!cli_parse_percent("--max-percent", max_percent, 100, &limits->max_percent, error))
		return false;
	if (limits->max_percent <= options->filter.min_percent)
		return cli_reject(error, "--max-percent must be above %s",
		                  options->filter.min_percent > 0 ? "--min-percent" : "0");
	if (limits->max_percent <= limits->min_percent)
		limits->min_percent = 0;
	return true;
}

bool source_map_option_parse(SourceMap **map, const char *rule, GError **error)
{
	g_autofree char *expanded = cli_expand_home(rule);

	return source_map_add(map, expanded) ||
	       cli_reject(error, "--source-map: '%s' is not OLD=NEW, such as /build/app=src", rule);
}

static gboolean parse_source_map(const char *option G_GNUC_UNUSED, const char *text, void *data,
                                 GError **error)
{
	return source_map_option_parse(&((ReadOptions *)data)->source_map, text, error);
}

/* Patterns are taken as file names are, byte for byte: any locale can then give any name. */
static bool parse_with_filters(GOptionContext *context, Filter *filter, char ***words,
                               GError **error)
{
	gboolean no_inline = FALSE, mine = FALSE, native = FALSE;
	g_autofree char *metric_names = choices_list(&metric_choices);
	const GOptionEntry entries[] = {
		{ "metric", 0, 0, G_OPTION_ARG_CALLBACK, parse_metric, metric_names, "METRIC" },
		{ "thread", 't', 0, G_OPTION_ARG_FILENAME_ARRAY, &filter->threads,
		  "Only threads with this name or id", "PATTERN" },
		{ "module", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &filter->modules,
		  "Only samples that landed in this module", "PATTERN" },
		{ "focus", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &filter->focus,
		  "Only stacks through this function", "PATTERN" },
		{ "ignore", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &filter->ignore,
		  "Leave out stacks through this function", "PATTERN" },
		{ "from", 0, 0, G_OPTION_ARG_CALLBACK, parse_from, "Start this long into the recording",
		  "T" },
		{ "to", 0, 0, G_OPTION_ARG_CALLBACK, parse_to, "End this long into the recording", "T" },
		{ "min-percent", 0, 0, G_OPTION_ARG_CALLBACK, parse_min_percent,
		  "Hide rows whose total is under P percent", "P" },
		{ "min-count", 0, 0, G_OPTION_ARG_CALLBACK, parse_min_count,
		  "Hide rows whose total is under N samples", "N" },
		{ "no-inline", 0, 0, G_OPTION_ARG_NONE, &no_inline,
		  "Charge inlined code to the function it is in", NULL },
		{ "mine", 0, 0, G_OPTION_ARG_NONE, &mine, "Charge libraries and runtimes to your own code",
		  NULL },
		{ "native", 0, 0, G_OPTION_ARG_NONE, &native,
		  "Native frames only, such as an interpreter's own", NULL },
		G_OPTION_ENTRY_NULL,
	};

	g_option_group_add_entries(g_option_context_get_main_group(context), entries);
	bool parsed = cli_parse_options(context, words, error);
	filter->no_inline = no_inline;
	filter->mine = mine;
	filter->native = native;
	return parsed && (!filter->to_ns || filter->to_ns > filter->from_ns ||
	                  cli_reject(error, "--to must be later than --from"));
}

char **read_options_parse_words(ReadOptions *options, const Usage *usage,
                                const GOptionEntry *entries, bool takes_frame, char **argv,
                                GError **error)
{
	static const GOptionEntry more_entries[] = {
		{ "frame", 0, 0, G_OPTION_ARG_CALLBACK, parse_frame,
		  "Only the frame with this index, or the slowest", "N|slowest" },
		{ "source-map", 0, G_OPTION_FLAG_FILENAME, G_OPTION_ARG_CALLBACK, parse_source_map,
		  "Sources compiled under OLD are now under NEW", "OLD=NEW" },
		G_OPTION_ENTRY_NULL,
	};
	g_autofree char *description = g_strconcat(
	    usage->description,
	    " T is a time such as 500ms, 2s or 1.5m.\n"
	    "PATTERN is a glob, for a function optionally MODULE:GLOB; such options can be repeated.\n"
	    "METRIC defaults to cpu. Those after wall must be recorded, with --alloc, --leaks or "
	    "--event.",
	    NULL);
	g_autoptr(GOptionContext) context = cli_context_new(argv[0], usage, entries, options);
	g_auto(GStrv) words = g_strdupv(argv);

	g_option_context_set_description(context, description);
	g_option_context_add_main_entries(context, &more_entries[takes_frame ? 0 : 1], NULL);
	if (!parse_with_filters(context, &options->filter, &words, error))
		return NULL;
	options->filter.source_map = options->source_map;
	return g_strdupv(words + 1 + (g_strcmp0(words[1], "--") == 0));
}

bool read_options_parse(ReadOptions *options, const char *summary, const GOptionEntry *entries,
                        char **argv, GError **error)
{
	Usage usage = { "[FILE]", summary, "FILE defaults to " DEFAULT_PROFILE "." };
	g_auto(GStrv) files = read_options_parse_words(options, &usage, entries, true, argv, error);

	if (!files)
		return false;
	if (options->frame_given && (options->filter.from_ns || options->filter.to_ns))
		return cli_reject(error, "--frame sets the time range; leave out --from and --to");
	if (files[0] && files[1])
		return cli_reject(error, "%s reads one profile, but '%s' follows '%s'", argv[0], files[1],
		                  files[0]);
	options->path = g_strdup(files[0] ? files[0] : DEFAULT_PROFILE);
	return true;
}

bool filter_parse_text(const char *text, Filter *filter, GError **error)
{
	ReadOptions options = { .filter = *filter };
	g_autoptr(GOptionContext) context = g_option_context_new(NULL);
	g_autofree char *line = g_strconcat("cgattach ", text, NULL);
	g_auto(GStrv) words = NULL;

	g_option_context_set_help_enabled(context, FALSE);
	g_option_context_set_main_group(context, g_option_group_new(NULL, NULL, NULL, &options, NULL));
	if (!g_shell_parse_argv(line, NULL, &words, NULL))
		return cli_reject(error, "a quotation is not closed");
	bool parsed = parse_with_filters(context, &options.filter, &words, error);
	*filter = options.filter;
	return parsed &&
	       (!words[1] ||
	        cli_reject(error, "'%s' needs an option before it, such as --focus", words[1]));
}

static bool narrow_to_frame(ReadOptions *options, const Profile *profile, GError **error)
{
	uint32_t span = 0;

	if (!options->frame_given)
		return true;
	if (!spans_find_frame(profile, options->frame, &span, error))
		return false;
	filter_narrow_to_span(&options->filter, profile, span);
	return true;
}

Profile *read_options_load(ReadOptions *options, GError **error)
{
	Profile *profile = profile_read(options->path, error);

	if (profile && !(narrow_to_frame(options, profile, error) &&
	                 totals_check_filter(profile, &options->filter, error)))
		g_clear_pointer(&profile, profile_free);
	if (profile && options->source_map && source_file_fill_in(profile, options->source_map) == 0)
		profile_add_note(profile, "--source-map matches no source file; `cgattach report --format "
		                          "csv` shows their paths.");
	return profile;
}

void read_options_clear(ReadOptions *options)
{
	source_map_free(options->source_map);
	g_free(options->path);
	filter_clear(&options->filter);
}
