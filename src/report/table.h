/* Rows as columns of text, and text as a cell of CSV or a value of JSON. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "table/columns/cells.h"

enum { VIEW_COLUMNS_MAX = 32 + COLUMN_EXPANDED_MAX };

/* The headings and at most `limit` rows. `ids` ends with COLUMN_END. */
void table_write(FILE *out, const CellContext *context, const Rows *rows, const ColumnId *ids,
                 uint32_t limit);

/* `text` is printable. */
void csv_write_text(FILE *out, const char *text);

/* Rounded, and a real only if it is too large for an integer. */
json_t *json_whole(double number);

/* Any text, made printable. */
json_t *json_printable(const char *text);
void json_write_and_free(FILE *out, json_t *value);
