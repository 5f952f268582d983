/* Several lists on one screen. The selection is in one of them, and runs on into the next. */
#pragma once

#include "tui/widgets/view.h"

enum { EXCERPT_ROWS_MOST = 12 };

/* `type` has `arrange`. Takes the panes, which end with NULL. */
View *panes_new(const ViewType *type, Model *model, ...) G_GNUC_NULL_TERMINATED;

#define pane_at(view, index) ((View *)(view)->panes->pdata[index])

/* For `arrange`: puts `count` panes from `first` one above the other. Each gets the lines that it
 * needs, or else an equal share; the last gets what is left. */
void panes_stack(View *view, Area area, uint32_t first, uint32_t count);

/* An `arrange` that stacks them all. */
void panes_stack_all(View *view, Area area);

/* The lines that a pane needs to show all its rows, at this width. */
int pane_height(View *pane, int width);

void panes_set_focus(View *view, uint32_t index);

/* The rest is for view.c. */
void panes_refresh(View *view);
void panes_place(View *view, Area area);

/* False unless the request moves the selection to another pane. */
bool panes_move(View *view, Action action);

/* Gives the focus to the pane at a point and returns it; NULL if there is none with rows. */
View *panes_focus_at(View *view, int x, int y);
