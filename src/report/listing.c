#include "report/listing.h"

#include "profile/pattern.h"
#include "table/counted_rows.h"
#include "table/listing/assembly.h"
#include "table/listing/file_lines.h"
#include "table/listing/source.h"
#include "text/text.h"

/* Takes over `text`, which may be NULL. */
static void add_row(Report *report, Row row, char *text)
{
	row.item = report->texts->len;
	g_ptr_array_add(report->texts, text);
	rows_append(report->rows, row);
}

/* A row of plain text. Takes over `text`. */
static void add_message(Report *report, char *text)
{
	add_row(report, (Row){ .kind = ROW_OTHER }, text_printable(text));
	g_free(text);
}

/* Gives the report empty rows and texts, and returns the functions to list. */
static Rows *begin_listing(Report *report, char **patterns)
{
	Selection whole = *report->selection;
	g_autofree bool *matched = pattern_mark_functions(patterns, whole.profile);
	Rows *functions = rows_new();

	whole.filter.min_count = 0;
	whole.filter.min_percent = 0;
	g_autoptr(Rows) flat = rows_by_total(rows_flat(&whole));
	g_autofree bool *is_sampled = g_new0(bool, whole.profile->functions->len);
	for (guint at = 0; at < flat->array->len; at++) {
		is_sampled[rows_at(flat, at)->function] = true;
		if (matched[rows_at(flat, at)->function])
			rows_add(functions, report->selection, rows_at(flat, at));
	}
	g_autoptr(Rows) counted = rows_counted(&whole, patterns);
	for (guint at = 0; at < counted->array->len; at++)
		if (rows_at(counted, at)->kind == ROW_FUNCTION &&
		    !is_sampled[rows_at(counted, at)->function])
			rows_add(functions, report->selection, rows_at(counted, at));
	report->rows = rows_new();
	report->rows->cut = functions->cut;
	report->texts = g_ptr_array_new_with_free_func(g_free);
	return functions;
}

static bool has_lines(const Rows *rows)
{
	for (guint at = 0; at < rows->array->len; at++)
		if (rows_at(rows, at)->line > 0)
			return true;
	return false;
}

static void add_heading(Report *report, const Row *function, uint32_t file, const Rows *rows)
{
	const Selection *selection = report->selection;
	const Profile *profile = selection->profile;
	const ProfileModule *module = profile_module(profile, function->module);
	g_autofree char *path =
	    source_map_show(selection->filter.source_map, profile_file(profile, file));
	CellContext context = { .selection = selection };
	g_autofree char *share = cell_format(&context, function, COLUMN_TOTAL_PCT);
	const CountedFunction *counted = row_counted(selection, function);

	if (report->rows->array->len > 0)
		add_message(report, g_strdup(""));
	add_message(report, g_strdup_printf("%s in %s%s%s: %s in total",
	                                    profile_function(profile, function->function)->name,
	                                    *module->name ? module->name : "no module",
	                                    *path ? ", " : "", path, share));
	if (counted)
		add_message(report, counted_describe(counted));
	if (profile_module_is_kernel(module))
		add_message(report, g_strdup(KERNEL_HAS_NO_SOURCE "."));
	else if (file == NO_FILE ||
	         (function->line == 0 && !has_lines(rows) && !profile_file(profile, file)->text &&
	          !profile_file(profile, file)->differs))
		add_message(report, g_strdup_printf("It has no source lines%s%s.",
		                                    *module->advice ? ": " : "", module->advice));
	else if (!profile_file(profile, file)->text)
		add_message(report, g_strdup_printf("The %s.",
		                                    source_explain_missing(profile_file(profile, file))));
}

void listing_of_source(Report *report, char **patterns, bool for_people)
{
	g_autoptr(Rows) functions = begin_listing(report, patterns);
	g_autoptr(FileLines) lines = file_lines_new(report->selection->profile);

	for (guint i = 0; i < functions->array->len; i++) {
		g_autoptr(Source) source = source_new(report->selection, rows_at(functions, i)->function);
		g_autoptr(Rows) rows = source_rows(source);

		if (for_people)
			add_heading(report, rows_at(functions, i), source->file, rows);
		for (guint at = 0; at < rows->array->len; at++) {
			const Row *row = rows_at(rows, at);
			add_row(report, *row,
			        for_people ? source_text(source, row)
			                   : file_lines_show(lines, row->file, row->line));
		}
	}
}

/* Generated code can have lines without a declaration. */
static uint32_t file_of_assembly(const Row *function, const Rows *rows)
{
	uint32_t file = function->file;

	for (guint at = 0; file == NO_FILE && at < rows->array->len; at++)
		file = rows_at(rows, at)->file;
	return file;
}

void listing_of_assembly(Report *report, char **patterns, bool for_people)
{
	g_autoptr(Rows) functions = begin_listing(report, patterns);
	const char *ellipsis = g_get_charset(NULL) ? "…" : "...";

	for (guint i = 0; i < functions->array->len; i++) {
		const Row *function = rows_at(functions, i);
		g_autoptr(Assembly) assembly =
		    assembly_new(report->selection, function->function, for_people ? ellipsis : NULL);
		g_autoptr(Rows) rows = assembly_rows(assembly);

		if (for_people)
			add_heading(report, function, file_of_assembly(function, rows), rows);
		for (guint at = 0; at < rows->array->len; at++) {
			const Row *row = rows_at(rows, at);
			if (for_people)
				add_row(report, *row, assembly_text(assembly, row));
			else if (row->kind == ROW_INSTRUCTION)
				add_row(report, *row, g_strchug(assembly_text(assembly, row)));
		}
	}
}
