/* The Timeline's charts of resident memory, live bytes and the rate of allocation. */
#pragma once

#include "analysis/lanes.h"
#include "tui/terminal/draw.h"

/* The lines that the charts take of a view this high. */
int memory_charts_height(const Profile *profile, int view_height);

/* `area` is as high as memory_charts_height() said. Its last columns show the slices. */
void memory_charts_draw(const Selection *selection, Slicing slicing, uint32_t cursor, Rect area);
