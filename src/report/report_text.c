#include "report/report_text.h"

#include "text/text.h"

enum { COMMAND_CHARACTERS_MAX = 200 };

void report_write_summary(const TextPage *page, const Report *report)
{
	FILE *out = page->out;
	const Profile *profile = report->selection->profile;
	const Summary *summary = report->summary;
	g_autofree char *command = text_printable(profile->command);
	g_autofree char *ending = text_printable(profile->ending);

	if (g_utf8_strlen(command, -1) > COMMAND_CHARACTERS_MAX)
		g_strlcpy(g_utf8_offset_to_pointer(command, COMMAND_CHARACTERS_MAX - 3), "...", 4);
	if (*command || *ending)
		fprintf(out, "%s%s%s\n", *command ? command : "The target", *ending ? ": " : "", ending);
	fprintf(out, "%s\n%s\n", summary->cost, summary->recording);
	if (summary->cpu_split)
		fprintf(out, "%s\n", summary->cpu_split);
	fprintf(out, "%s\n", summary->quality);
	text_page_write_lines(page, "", summary->figures);
	if (summary->accuracy)
		fprintf(out, "%s\n", summary->accuracy);
	for (uint32_t i = 0; i < summary->findings->len; i++)
		fprintf(out, "%s\n", findings_at(summary->findings, i)->text);
	text_page_write_lines(page, "Note: ", summary->warnings);
}

static void write_legend(FILE *out, const Report *report)
{
	g_autoptr(GString) others = g_string_new(NULL);

	for (const ColumnId *id = report->text_columns; *id; id++) {
		Metric metric = column_metric(*id);

		if (column_info(*id)->type == CELL_COUNT)
			fprintf(out, "%s are counted; the times are sampled.\n", column_info(*id)->heading);
		if (metric < METRIC_COUNT)
			g_string_append_printf(others, ", %s (%s)", column_info(*id)->heading,
			                       report->selection->totals->exact[metric] ? "exact"
			                                                                : "estimated");
	}
	if (others->len > 0)
		fprintf(out, "With callees: %s.\n", others->str + 2);
}

void report_write_text(FILE *out, const Report *report)
{
	g_autofree char *filters = filter_describe_samples(&report->selection->filter);
	g_auto(TextPage) page = text_page_init(out, report->selection);
	uint32_t cut = report->rows->cut;

	page.cells.texts = report->texts;
	report_write_summary(&page, report);
	if (*filters)
		fprintf(out, "Filters: %s\n", filters);
	if (report->summary->emptiness)
		fprintf(out, "\n%s\n", report->summary->emptiness);
	else if (report->rows->array->len + cut == 0 && report->view->if_empty &&
	         !report->has_functions)
		fprintf(out, "\n%s\n", report->view->if_empty);
	if (report->view->write_text) {
		report->view->write_text(&page, report);
	} else if (report->rows->array->len > 0) {
		fputc('\n', out);
		write_legend(out, report);
		text_page_write_table(&page, report->rows, report->text_columns);
	}
	if (cut > 0) {
		Filter limits = { .min_count = report->selection->filter.min_count,
			              .min_percent = report->selection->filter.min_percent };
		g_autofree char *options = filter_describe(&limits);
		fprintf(out, "\n%u %s below %s left out; %s 0 shows all.\n", cut,
		        cut == 1 ? "entry" : "entries", options,
		        limits.min_count ? "--min-count" : "--min-percent");
	}
}
