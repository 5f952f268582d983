/* The Frames tab, for a recording with --frame: a plot of the frames' lengths, above a list with
 * the slowest first. */
#pragma once

#include "tui/widgets/view.h"

extern const ViewType frames_view;
