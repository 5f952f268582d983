/* The lines above the view: the tabs, the command, the cost, the filters and the first warning. */
#pragma once

#include "tui/screen.h"

/* Takes its lines off the top of `area`, and fewer on a small screen. */
void header_draw(Rect *area, Screen *screen);
