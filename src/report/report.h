/* A report: the rows and the summary of one view of a profile, to be written in any format. */
#pragma once

#include "analysis/summary.h"
#include "report/text_page.h"

typedef struct Report Report;

typedef struct {
	const char *name; /* as in --view */

	/* One of these three makes the rows. `patterns` are those of --function, which `list` needs. */
	Rows *(*rows)(const Selection *selection);
	Rows *(*rows_of_functions)(const Selection *selection, char **patterns);
	void (*list)(Report *report, char **patterns, bool for_people);

	/* Each list ends with COLUMN_END. */
	ColumnId data_columns[REPORT_COLUMNS_MAX]; /* in CSV and JSON */
	ColumnId text_columns[REPORT_COLUMNS_MAX];
	const ColumnId *amount_columns; /* if set, replaces text_columns without has_sample_counts */
	void (*write_text)(TextPage *page, const Report *report); /* if set, replaces text_columns */

	const char *if_empty; /* what text says when there are samples but no rows; may be NULL */
	const char *(*accuracy)(const Selection *selection); /* replaces the summary's; may be NULL */
	double text_min_percent;                             /* the default of --min-percent in text */
	bool shows_lines;  /* and so warns of source files that are newer than the program */
	bool shows_probes; /* always has the probes' columns, and in JSON a histogram for each row */
	bool needs_time_order;

	Metric metric;     /* the default of --metric */
	bool keeps_metric; /* ignores --metric */
	bool only_time;    /* ignores a --metric that is not a time */
} ReportView;

/* The metric that the view shows under --metric `asked`. */
Metric report_view_metric(const ReportView *view, Metric asked);

struct Report {
	const ReportView *view;
	Selection *selection;
	Summary *summary;
	Rows *rows;
	GPtrArray *texts;   /* of a listing, as CellContext has them; else NULL */
	bool has_functions; /* --function was given */
	/* The view's columns that apply to this profile. */
	ColumnId data_columns[REPORT_COLUMNS_MAX], text_columns[REPORT_COLUMNS_MAX];
};

/* `functions` are the patterns of --function, or NULL. `for_people` is for the text format. */
Report *report_new(const Profile *profile, const Filter *filter, const ReportView *view,
                   char **functions, bool for_people);
void report_free(Report *report);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Report, report_free)
