/* The command line of a comparison. */
#pragma once

#include "cli/read_options.h"
#include "cli/run_plan.h"
#include "compare/runs.h"
#include "report/data_writer.h"

typedef struct {
	ReadOptions read; /* first, so that a callback's data points to the whole */
	GPtrArray *files[SIDE_COUNT];
	Side side;    /* of the next file */
	RunPlan plan; /* has no commands if files are given */
	Basis basis;
	GArray *operations;        /* double: one for each side, or for each file */
	const ExportFormat *chart; /* if --format is a graph; else NULL, and `format` applies */
	ReportFormat format;
	GraphLimits limits;
	char *output;
	double fail_above_pct; /* NaN unless given */
	bool may_browse;       /* no option asks for printed output */
} CompareOptions;

/* --help prints and exits. */
bool compare_options_parse(CompareOptions *options, char **argv, GError **error);
void compare_options_clear(CompareOptions *options);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CompareOptions, compare_options_clear)

/* The operations that a side's run did, or 1 without --ops. */
double compare_options_operations(const CompareOptions *options, Side side, uint32_t run);
