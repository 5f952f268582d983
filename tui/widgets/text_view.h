/* Views whose rows are lines of text, wrapped to the screen. */
#pragma once

#include "tui/widgets/view.h"

/* Begins the ViewType of such a view. Its `rows` adds the text and returns text_view_rows(). */
#define TEXT_VIEW .depends_on_width = true, .label = text_view_label

/* Adds a paragraph; a space makes a blank line. */
void text_view_add(View *view, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* The rows of what was added since the last call. */
Rows *text_view_rows(View *view);

char *text_view_label(const View *view, const Row *row, int width);
