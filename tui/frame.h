/* What surrounds a view. Each part takes its lines from `area`, and fewer on a small screen. */
#pragma once

#include "tui/screen.h"

/* The tabs, the command, the cost, the filters and the first warning. In header.c. */
void frame_draw_header(Area *area, Screen *screen);

/* The selected row in full; then the keys that apply, or what is being typed. In footer.c. */
Area frame_take_footer(Area *area);
void frame_draw_footer(Area footer, const Screen *screen);

/* Draws what the recording waits for over the footer's first line. */
void frame_draw_activity(Area footer, const char *activity);
