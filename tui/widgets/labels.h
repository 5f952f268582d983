/* Text about rows, for the members of a ViewType that several views share. Free it with g_free. */
#pragma once

#include "tui/widgets/view.h"

/* Each is a `label`: a function's name; a line's place and function; a function, indented to its
 * depth in a tree; the row's cell in `label_column`; and a stall's activity and stack. */
char *label_function(const View *view, const Row *row, int width);
char *label_line(const View *view, const Row *row, int width);
char *label_tree(const View *view, const Row *row, int width);
char *label_cell(const View *view, const Row *row, int width);
char *label_activity(const View *view, const Row *row, int width);

/* A `caption`: the name and the costs of the subject's function. */
char *label_subject_with_cost(const View *view);

/* A `describe` for views that do not show the costs in columns. */
char *label_selection_with_cost(const View *view);

/* What the footer usually says of a row: its full name and place. */
char *label_in_full(const CellContext *cells, const Row *row, int width);

/* The sign for a folded or an unfolded row. Not to be freed. */
const char *label_fold_mark(Fold fold);
