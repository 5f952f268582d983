/* The lines below the view: the selected row in full; then the keys that apply, or a prompt. */
#pragma once

#include "tui/screen.h"

/* Takes the footer's lines off the bottom of `area`, and fewer on a small screen. */
Rect footer_take(Rect *area);
void footer_draw(Rect footer, const Screen *screen);

/* Draws what the recording waits for over the footer's first line. */
void footer_draw_activity(Rect footer, const char *activity);
