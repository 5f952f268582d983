/* Lays out a view's panes, and passes drawing and input on to them. One pane has the selection,
 * which runs on into the next. These functions take any view: see `panes` in View. */
#pragma once

#include "tui/widgets/view.h"

enum { EXCERPT_ROWS_MOST = 12 };

/* Makes outdated rows again, and moves the selection out of a pane that has none. */
void panes_refresh(View *view);

/* Gives the view and its panes their places on the screen, as panes_draw() needs. */
void panes_place(View *view, Rect area);
void panes_draw(View *view);

/* Offers an action to the focused pane, then moves between or within panes. False if unused. */
bool panes_handle(View *view, Action action);

/* Returns true for a click on the row that was selected already. */
bool panes_handle_mouse(View *view, MouseEvent mouse);

void panes_set_focus(View *view, uint32_t index);

/* For `arrange`: puts `count` panes from `first` one above the other. Each gets the lines that it
 * needs, or else an equal share; the last gets what is left. */
void panes_stack(View *view, Rect area, uint32_t first, uint32_t count);

/* An `arrange` that stacks all the panes. */
void panes_stack_all(View *view, Rect area);

/* The lines that a pane needs to show all its rows, at this width. */
int pane_height(View *pane, int width);
