/* The Heat tab: a tile for each function or module, ranked from the top left, beside a list. */
#pragma once

#include "tui/widgets/view.h"

extern const ViewType heat_view;
