/* The Flame tab: a box for each call, as wide as its total cost, under its caller's. */
#pragma once

#include "tui/widgets/view.h"

extern const ViewType flame_view;
