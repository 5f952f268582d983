/* The list of all threads, whichever the filter picks, with keys to pick them. */
#pragma once

#include "tui/widgets/view.h"

extern const ViewType threads_view;
