/* The Tree tab: calls from the top down or the bottom up, with the hot path unfolded. */
#pragma once

#include "tui/widgets/view.h"

extern const ViewType tree_view;
