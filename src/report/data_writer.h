/* The one writer of CSV and JSON, for reports and comparisons. JSON is an object with a "summary"
 * and "rows". CSV has only the rows, under a line with the names of their fields. Rows are written
 * as they come, so that a large tree is never in memory twice. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "analysis/gc.h"
#include "table/columns/cells.h"

typedef enum { FORMAT_TEXT, FORMAT_CSV, FORMAT_JSON, FORMAT_COUNT } ReportFormat;

extern const char *const report_format_names[FORMAT_COUNT + 1]; /* ends with NULL */

typedef struct {
	FILE *out; /* the caller checks it for errors */
	ReportFormat format;
	const char *separator; /* comes before the next field */
	const char *prefix;    /* of the names of the fields; the caller may set it */
	bool wants_heading;    /* of the next row, only the names of the fields will be written */
} DataWriter;

/* `format` is CSV or JSON. In JSON, the fields that come before data_begin_rows() are the summary;
 * CSV must have none there. */
DataWriter data_begin(FILE *out, ReportFormat format);
void data_begin_rows(DataWriter *writer);
/* Takes over `value`. */
void data_add(DataWriter *writer, const char *name, json_t *value);
/* Only in JSON: the fields between these two, at least one, form a nested object. */
void data_begin_object(DataWriter *writer, const char *name);
void data_end_object(const DataWriter *writer);
/* Adds a cell, under its column's name. `row` may be NULL for the heading. */
void data_add_cell(DataWriter *writer, const CellContext *context, const Row *row, ColumnId column);
void data_end_row(DataWriter *writer);
void data_end(const DataWriter *writer);

/* Values. A number that is NAN or infinite becomes null. */
json_t *data_real(double number);
json_t *data_rounded(double number); /* to four decimals */
json_t *data_whole(double number);   /* a real only if it is too large for an integer */
json_t *data_seconds(double ns);
json_t *data_number(CellType type, double number); /* as a cell of that type has it */
json_t *data_text(const char *text);               /* any text, which is made printable */
json_t *data_notes(const char *first, const GPtrArray *rest); /* an array; `first` may be NULL */
json_t *data_gc(GcFigures figures); /* an object, or null if there was no collection */
