/* The command line that view, report and export share: a FILE and the filter options. */
#pragma once

#include "analysis/filter.h"

typedef struct {
	char *path;
	Filter filter; /* its patterns belong to this */
	bool metric_given, threshold_given;
} ReadOptions;

/* Parses `argv` with the command's own `entries`, which may be NULL. --help prints and exits. */
bool read_options_parse(ReadOptions *options, const char *summary, const GOptionEntry *entries,
                        char **argv, GError **error);
void read_options_clear(ReadOptions *options);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ReadOptions, read_options_clear)
