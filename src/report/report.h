/* A report: one view of a selection, and the formats in which it is written. */
#pragma once

#include <stdio.h>

#include "analysis/summary.h"
#include "report/table.h"

typedef struct Report Report;

typedef struct {
	const char *name;
	Rows *(*rows)(const Selection *selection); /* one of these three is set */
	Rows *(*rows_of_functions)(const Selection *selection, char **patterns);
	void (*list)(Report *report, char **patterns, bool for_people);
	ColumnId data_columns[VIEW_COLUMNS_MAX]; /* in CSV and JSON; each list ends with COLUMN_END */
	ColumnId text_columns[VIEW_COLUMNS_MAX];
	const ColumnId *amount_columns; /* if set, those of text under a metric other than time */
	void (*write_text)(FILE *out, const Report *report); /* in place of text_columns */
	const char *if_empty; /* what text says when there are samples but no rows; may be NULL */
	bool shows_lines;
	bool shows_probes; /* it has their columns even if the profile has none, and JSON has histograms
	                    */
	bool needs_time_order;
	Metric metric;     /* unless one is asked for */
	bool keeps_metric; /* even then */
	bool only_time;    /* it keeps its metric rather than take one that is not a time */
	const char *(*accuracy)(const Selection *selection); /* replaces the summary's; may be NULL */
	double text_min_percent;                             /* unless a threshold is asked for */
} ReportView;

extern const ReportView report_views[]; /* the default first; ends with a NULL name */

/* NULL if there is none. */
const ReportView *report_view_find(const char *name);

/* The metric that the view shows when `asked` is asked for. */
Metric report_view_metric(const ReportView *view, Metric asked);

struct Report {
	const ReportView *view;
	Selection *selection;
	Summary *summary;
	Rows *rows;
	GPtrArray *texts;   /* of a listing, as CellContext has them; else NULL */
	bool has_functions; /* --function was given */
	/* The view's columns that apply to this profile. */
	ColumnId data_columns[VIEW_COLUMNS_MAX], text_columns[VIEW_COLUMNS_MAX];
};

/* `functions` are the patterns of --function, or NULL. `for_people` is for the text format. */
Report *report_new(const Profile *profile, const Filter *filter, const ReportView *view,
                   char **functions, bool for_people);
void report_free(Report *report);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Report, report_free)

CellContext report_cell_context(const Report *report, const Names *names, bool unicode);

/* The caller checks `out` for errors. */
void report_write_text(FILE *out, const Report *report);
void report_write_csv(FILE *out, const Report *report);
void report_write_json(FILE *out, const Report *report);

/* The two parts of the text format; the table has at most `limit` rows. */
void report_write_text_summary(FILE *out, const Report *report);
void report_write_text_table(FILE *out, const Report *report, uint32_t limit);
