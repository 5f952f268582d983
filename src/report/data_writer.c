#include "report/data_writer.h"

#include <math.h>
#include <string.h>

#include "text/text.h"

const char *const report_format_names[FORMAT_COUNT + 1] = { "text", "csv", "json" };

/* `text` is printable, and so has no line breaks. */
static void write_csv_text(FILE *out, const char *text)
{
	/* A spreadsheet would run such a cell as a formula. */
	bool formula = *text && strchr("=+-@", *text);
	bool quoted = strpbrk(text, ",\"");

	fputs(quoted ? "\"" : "", out);
	fputs(formula ? "'" : "", out);
	for (; *text; text++) {
		if (*text == '"')
			putc_unlocked('"', out);
		putc_unlocked(*text, out);
	}
	fputs(quoted ? "\"" : "", out);
}

DataWriter data_begin(FILE *out, ReportFormat format)
{
	return (DataWriter){ out, format, format == FORMAT_JSON ? "{\"summary\": {" : "", "",
		                 format == FORMAT_CSV };
}

void data_begin_rows(DataWriter *writer)
{
	if (writer->format == FORMAT_JSON) {
		fputs("},\n \"rows\": [", writer->out);
		writer->separator = "\n  {";
	}
}

/* Writes what comes before a field's value, and returns whether the value is wanted. */
static bool begin_field(DataWriter *writer, const char *name)
{
	if (writer->format == FORMAT_JSON)
		fprintf(writer->out, "%s\"%s%s\": ", writer->separator, writer->prefix, name);
	else if (writer->wants_heading)
		fprintf(writer->out, "%s%s%s", writer->separator, writer->prefix, name);
	else
		fputs(writer->separator, writer->out);
	writer->separator = writer->format == FORMAT_JSON ? ", " : ",";
	return !writer->wants_heading;
}

void data_begin_object(DataWriter *writer, const char *name)
{
	begin_field(writer, name);
	writer->separator = "{";
}

void data_end_object(const DataWriter *writer)
{
	fputc('}', writer->out);
}

void data_add(DataWriter *writer, const char *name, json_t *value)
{
	if (begin_field(writer, name)) {
		if (writer->format == FORMAT_CSV && json_is_string(value))
			write_csv_text(writer->out, json_string_value(value));
		else if (writer->format == FORMAT_JSON || !json_is_null(value))
			json_dumpf(value, writer->out, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
	}
	json_decref(value);
}

/* In CSV every number of a column has the same decimals, and a flag is 0 or 1. */
static int csv_decimals(CellType type)
{
	bool is_share = type == CELL_PERCENT || type == CELL_MARGIN;

	return type == CELL_DURATION ? 12 : type == CELL_SECONDS ? 9 : is_share ? 4 : 0;
}

json_t *data_number(CellType type, double number)
{
	if (type == CELL_FLAG)
		return json_boolean(number != 0);
	if (type == CELL_PERCENT || type == CELL_MARGIN)
		return data_rounded(number);
	return type == CELL_DURATION || type == CELL_SECONDS ? data_real(number) : data_whole(number);
}

void data_add_cell(DataWriter *writer, const CellContext *context, const Row *row, ColumnId column)
{
	const Column *info = column_info(column);
	bool is_text = info->type == CELL_TEXT;
	g_autofree char *text = row && is_text ? cell_text(context, row, column) : NULL;
	double number = row && !is_text ? cell_number(context, row, column) : NAN;

	if (isnan(number))
		data_add(writer, info->name, text ? json_string_nocheck(text) : json_null());
	else if (writer->format == FORMAT_JSON)
		data_add(writer, info->name, data_number(cell_type(context, column), number));
	else if (begin_field(writer, info->name))
		fprintf(writer->out, "%.*f", csv_decimals(cell_type(context, column)), number);
}

void data_end_row(DataWriter *writer)
{
	fputc(writer->format == FORMAT_JSON ? '}' : '\n', writer->out);
	writer->separator = writer->format == FORMAT_JSON ? ",\n  {" : "";
	writer->wants_heading = false;
}

void data_end(const DataWriter *writer)
{
	if (writer->format == FORMAT_JSON)
		fputs("]}\n", writer->out);
}

json_t *data_real(double number)
{
	return isfinite(number) ? json_real(number) : json_null();
}

json_t *data_rounded(double number)
{
	return data_real(round(number * 1e4) / 1e4);
}

json_t *data_whole(double number)
{
	return fabs(number) < 0x1p63 ? json_integer(llround(number)) : data_real(number);
}

json_t *data_seconds(double ns)
{
	return data_real(ns / 1e9);
}

json_t *data_text(const char *text)
{
	g_autofree char *printable = text_printable(text);

	return json_string(printable);
}

json_t *data_notes(const char *first, const GPtrArray *rest)
{
	json_t *array = json_pack("[s*]", first);

	for (uint32_t i = 0; i < rest->len; i++)
		json_array_append_new(array, json_string(rest->pdata[i]));
	return array;
}

json_t *data_gc(GcFigures figures)
{
	const GcPauses *pauses = &figures.pauses;
	if (!gc_figures_exist(&figures))
		return json_null();
	bool is_longest_known = pauses->longest_least_ns == pauses->longest_most_ns;

	return json_pack("{so so sI so sb so sb so so so}", "cpu_pct",
	                 data_rounded(cost_percent(figures.cost, figures.whole)), "cpu_s",
	                 data_seconds(figures.cost.amount), "samples", (json_int_t)figures.cost.samples,
	                 "collections", data_whole(pauses->count), "exact", !*gc_qualify_count(pauses),
	                 "paused_s", data_seconds(pauses->paused_ns), "timed",
	                 pauses->has_timed && !pauses->has_sampled, "longest_s",
	                 is_longest_known ? data_seconds(pauses->longest_most_ns) : json_null(),
	                 "longest_least_s", data_seconds(pauses->longest_least_ns), "longest_most_s",
	                 data_seconds(pauses->longest_most_ns));
}
