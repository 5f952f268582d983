#include "output/report.h"

#include "analysis/text.h"

/* One long name should not push every row to the right; it overflows its column instead. */
enum { COLUMN_WIDTH_MAX = 32, COMMAND_CHARACTERS_MAX = 200 };

void report_write_text_summary(FILE *out, const Report *report)
{
	const Profile *profile = report->selection->profile;
	const Summary *summary = report->summary;
	g_autofree char *command = text_printable(profile->command);
	g_autofree char *ending = text_printable(profile->ending);

	if (g_utf8_strlen(command, -1) > COMMAND_CHARACTERS_MAX)
		g_strlcpy(g_utf8_offset_to_pointer(command, COMMAND_CHARACTERS_MAX - 3), "...", 4);
	if (*command || *ending)
		fprintf(out, "%s%s%s\n", *command ? command : "The target", *ending ? ": " : "", ending);
	fprintf(out, "%s\n%s\n%s\n", summary->cost, summary->recording, summary->quality);
	for (uint32_t i = 0; i < summary->warnings->len; i++)
		fprintf(out, "Note: %s\n", (const char *)summary->warnings->pdata[i]);
}

static char *format_cell(const CellContext *context, const Row *row, ColumnId column)
{
	if (!row)
		return g_strdup(columns[column].heading);
	/* In a listing, the few lines with cost should stand out. */
	if (context->texts && columns[column].type != CELL_TEXT &&
	    cell_number(context, row, column) == 0)
		return g_strdup("");
	return cell_format(context, row, column);
}

/* The headings, for a NULL row. */
static void write_row(FILE *out, const CellContext *context, const Row *row, const ColumnId *ids,
                      const int *widths)
{
	g_autoptr(GString) line = g_string_new(NULL);

	for (size_t i = 0; ids[i]; i++) {
		g_autofree char *cell = format_cell(context, row, ids[i]);
		int padding = MAX(widths[i] - text_width(cell), 0);
		int before = columns[ids[i]].type == CELL_TEXT ? 0 : padding;
		g_string_append_printf(line, "%*s%s%*s  ", before, "", cell, padding - before, "");
	}
	fprintf(out, "%s\n", g_strchomp(line->str));
}

void report_write_text_table(FILE *out, const Report *report, uint32_t limit)
{
	const ColumnId *ids = report->view->text_columns;
	uint32_t count = MIN(report->rows->array->len, limit);
	bool unicode = g_get_charset(NULL);
	g_autoptr(Names) names = names_new(unicode);
	CellContext context = report_cell_context(report, names, unicode);
	int widths[VIEW_COLUMNS_MAX] = { 0 };

	names_update(names, context.profile);
	for (size_t i = 0; ids[i] && ids[i + 1]; i++) {
		widths[i] = text_width(columns[ids[i]].heading);
		for (uint32_t at = 0; at < count; at++) {
			g_autofree char *cell = cell_format(&context, rows_at(report->rows, at), ids[i]);
			widths[i] = CLAMP(text_width(cell), widths[i], COLUMN_WIDTH_MAX);
		}
	}
	write_row(out, &context, NULL, ids, widths);
	for (uint32_t at = 0; at < count; at++)
		write_row(out, &context, rows_at(report->rows, at), ids, widths);
}

void report_write_text(FILE *out, const Report *report)
{
	g_autofree char *filters = filter_describe_samples(&report->selection->filter);
	uint32_t cut = report->rows->cut;

	report_write_text_summary(out, report);
	if (*filters)
		fprintf(out, "Filters: %s\n", filters);
	if (report->summary->emptiness)
		fprintf(out, "\n%s\n", report->summary->emptiness);
	else if (report->rows->array->len + cut == 0 && report->view->if_empty)
		fprintf(out, "\n%s\n", report->view->if_empty);
	if (report->rows->array->len > 0) {
		fputc('\n', out);
		report_write_text_table(out, report, UINT32_MAX);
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
