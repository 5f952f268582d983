/* The Overview tab: how the time divides and how good the data is, then the top of four lists. */
#pragma once

#include "tui/widgets/view.h"

extern const ViewType overview_view;
