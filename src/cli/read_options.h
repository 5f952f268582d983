/* The command line that view, report, export and compare share: a FILE and the filter options. */
#pragma once

#include "analysis/filter.h"
#include "cli/command.h"
#include "export/formats.h"

typedef struct {
	char *path;
	Filter filter;         /* its patterns belong to this */
	SourceMap *source_map; /* NULL without --source-map */
	bool metric_given, threshold_given, frame_given;
	uint32_t frame; /* an index, or SLOWEST_FRAME */
} ReadOptions;

/* Parses `argv` with the command's own `entries`, which may be NULL. --help prints and exits. */
bool read_options_parse(ReadOptions *options, const char *summary, const GOptionEntry *entries,
                        char **argv, GError **error);

/* The same for a command that takes its files itself: returns the words that are not options, or
 * NULL. Callbacks among `entries` are given `options`. */
char **read_options_parse_words(ReadOptions *options, const Usage *usage,
                                const GOptionEntry *entries, bool takes_frame, char **argv,
                                GError **error);

/* A FilterParser for the browser. The metric stays as it is unless `text` gives one. */
bool filter_parse_text(const char *text, Filter *filter, GError **error);

/* The profile, with any source text that --source-map leads to. NULL on failure.
 * Under --frame, also narrows the filter to that frame. */
Profile *read_options_load(ReadOptions *options, GError **error);

/* Adds a value of --source-map to `*map`. */
bool source_map_option_parse(SourceMap **map, const char *rule, GError **error);

#define OUTPUT_HELP "Write to OUT, not to standard output"
#define MAX_PERCENT_HELP "For dot: hide functions whose total is over P percent"

/* `max_percent` is that option's value, or NULL. `format` is NULL for one that is not an export. */
bool graph_limits_parse(GraphLimits *limits, const ReadOptions *options, const char *max_percent,
                        const ExportFormat *format, GError **error);

void read_options_clear(ReadOptions *options);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ReadOptions, read_options_clear)
