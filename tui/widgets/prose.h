/* Views whose rows are lines of text, wrapped to the screen. */
#pragma once

#include "tui/widgets/view.h"

typedef struct {
	Row subject;
	GPtrArray *lines;
} Prose;

/* `type` has PROSE_VIEW, and a `rows` that adds the text and then returns prose_rows(). */
#define PROSE_VIEW .wraps = true, .label = prose_label, .free_state = prose_free
View *prose_view_new(const ViewType *type, Model *model, const Row *subject);

/* Adds a paragraph; a space makes a blank line. */
void prose_add(View *view, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* The rows of what was added since the last call. */
Rows *prose_rows(View *view);

char *prose_label(const View *view, const Row *row, int width);
void prose_free(void *state);
