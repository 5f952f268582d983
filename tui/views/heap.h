/* The Heap tab: the whole recording's figures, above a histogram of the allocations' sizes. */
#pragma once

#include "tui/widgets/view.h"

extern const ViewType heap_view;
