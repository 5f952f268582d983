/* The Timeline's time axis, and times rounded to its precision. */
#pragma once

#include "analysis/lanes.h"
#include "tui/terminal/draw.h"

enum { TICK_SPACING = 16 };

/* When a slice starts: "1.25 s". Free with g_free. */
char *axis_format(Slicing slicing, uint32_t slice);

/* When a slice starts, in nanoseconds, rounded as axis_format() shows it. */
int64_t axis_round(Slicing slicing, uint32_t slice);

void axis_draw(Slicing slicing, Rect line);
