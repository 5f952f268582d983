/* Views whose rows are lines of text, wrapped to the screen. */
#pragma once

#include "tui/widgets/view.h"

/* Begins the ViewType of such a view, which must also have `write_text`. */
#define TEXT_VIEW .depends_on_width = true, .rows = text_view_rows, .label = text_view_label

/* Adds a paragraph; a space makes a blank line. */
void text_view_add(View *view, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Adds each string of `paragraphs`, after `prefix`. */
void text_view_add_each(View *view, const char *prefix, const GPtrArray *paragraphs);

Rows *text_view_rows(View *view);
char *text_view_label(const View *view, const Row *row, int width);
