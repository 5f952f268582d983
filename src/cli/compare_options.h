/* The command line of a comparison. */
#pragma once

#include "cli/filters.h"
#include "cli/series.h"
#include "compare/runs.h"

typedef struct {
	ReadOptions read; /* first, so that a callback's data points to the whole */
	GPtrArray *files[SIDE_COUNT];
	Side side;            /* that the next file is on */
	Series series;        /* without commands if files are given */
	GPtrArray *recording; /* the words of the options that were given for its recordings */
	Basis basis;
	GArray *operations; /* double: one for each side, or for each file */
	char *format, *output, *max_percent;
	GraphLimits limits;    /* not set by parsing, since they depend on the format */
	double fail_above_pct; /* NaN unless given */
	bool no_tui;
} CompareOptions;

/* `formats` is for --help, which prints and exits. */
bool compare_options_parse(CompareOptions *options, const char *formats, char **argv,
                           GError **error);
void compare_options_clear(CompareOptions *options);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CompareOptions, compare_options_clear)

/* The operations that a side's run did, or 1 without --ops. */
double compare_options_operations(const CompareOptions *options, Side side, uint32_t run);
