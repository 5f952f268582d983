/* Writes rows as tables of aligned text, for people to read. */
#pragma once

#include <stdio.h>

#include "table/columns/cells.h"

/* In a list of columns, with its COLUMN_END. */
enum { REPORT_COLUMNS_MAX = 32 + COLUMN_EXPANDED_MAX };

/* What all the tables of one report share. */
typedef struct {
	FILE *out;
	Names *names;
	CellContext cells;
	uint32_t limit; /* on the rows of a table; at first there is none */
} TextPage;

/* Refers to `selection`. */
TextPage text_page_init(FILE *out, const Selection *selection);
void text_page_clear(TextPage *page);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TextPage, text_page_clear)

/* Writes the headings and the rows. `ids` ends with COLUMN_END. */
void text_page_write_table(const TextPage *page, const Rows *rows, const ColumnId *ids);

/* Writes each string of `lines` on a line of its own, after `prefix`. */
void text_page_write_lines(const TextPage *page, const char *prefix, const GPtrArray *lines);
