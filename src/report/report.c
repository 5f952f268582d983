#include "report/report.h"

#include "table/counted_rows.h"
#include "text/text.h"

Metric report_view_metric(const ReportView *view, Metric asked)
{
	bool has_rows = !view->only_time || metrics[asked].source->table == FROM_SAMPLES;

	return has_rows && !view->keeps_metric ? asked : view->metric;
}

static bool is_stale(const ProfileFile *file)
{
	return file->stale;
}

static bool differs(const ProfileFile *file)
{
	return file->differs;
}

/* Says that the files of the rows that pass `test` are `what`. */
static void warn_of_files(Report *report, bool (*test)(const ProfileFile *), const char *what)
{
	const Profile *profile = report->selection->profile;
	g_autofree bool *seen = g_new0(bool, profile->files->len);
	const char *first = NULL;
	uint32_t count = 0;

	for (uint32_t at = 0; at < report->rows->array->len; at++) {
		uint32_t id = rows_at(report->rows, at)->file;
		if (!test(profile_file(profile, id)) || seen[id])
			continue;
		seen[id] = true;
		if (count++ == 0)
			first = text_base_name(profile_file(profile, id)->path);
	}
	if (count == 0)
		return;
	g_autofree char *others = count == 1 ? g_strdup("is")
	                                     : g_strdup_printf("and %u other source file%s are",
	                                                       count - 1, count == 2 ? "" : "s");
	text_add_note(report->summary->warnings, "%s %s %s.", first, others, what);
}

/* Copies to `kept` those of `ids` that suit the profile. Returns whether any comes from probes. */
static bool pick_columns(const Report *report, ColumnId *kept, const ColumnId *ids)
{
	bool (*is_wanted)(const Selection *, ColumnId) =
	    kept == report->text_columns ? column_is_worth_showing : column_applies;
	bool counted = false;

	for (; *ids; ids++) {
		ColumnId expanded[COLUMN_EXPANDED_MAX];

		for (size_t i = 0, count = column_expand(*ids, expanded); i < count; i++) {
			if (!report->view->shows_probes && !is_wanted(report->selection, expanded[i]))
				continue;
			*kept++ = expanded[i];
			counted |= column_info(expanded[i])->from_probes;
		}
	}
	return counted;
}

Report *report_new(const Profile *profile, const Filter *filter, const ReportView *view,
                   char **functions, bool for_people)
{
	Report *report = g_new0(Report, 1);

	report->view = view;
	report->selection = selection_new(profile, filter);
	report->summary = summary_new(report->selection, false);
	if (view->accuracy) {
		g_free(report->summary->accuracy);
		report->summary->accuracy = g_strdup(view->accuracy(report->selection));
	}
	if (view->list)
		view->list(report, functions, for_people);
	else
		report->rows = view->rows ? view->rows(report->selection)
		                          : view->rows_of_functions(report->selection, functions);
	/* Sizes are counted, and memory is read, even where no stack was sampled. */
	if (view->accuracy && report->rows->array->len > 0)
		g_clear_pointer(&report->summary->emptiness, g_free);
	if (view->shows_lines) {
		warn_of_files(report, is_stale, "newer than the program: lines may be off");
		warn_of_files(report, differs, "not what was compiled: no text is shown");
	}
	report->has_functions = functions != NULL;
	pick_columns(report, report->text_columns,
	             view->amount_columns && !metrics[filter->metric].source->has_sample_counts
	                 ? view->amount_columns
	                 : view->text_columns);
	if (pick_columns(report, report->data_columns, view->data_columns) &&
	    counts_caveat(report->selection))
		g_ptr_array_add(report->summary->warnings, g_strdup(counts_caveat(report->selection)));
	return report;
}

void report_free(Report *report)
{
	if (!report)
		return;
	rows_free(report->rows);
	if (report->texts)
		g_ptr_array_unref(report->texts);
	summary_free(report->summary);
	selection_free(report->selection);
	g_free(report);
}
