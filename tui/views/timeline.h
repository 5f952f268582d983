/* The Timeline tab: a lane for each thread and charts of memory, above the stalls and the slow
 * calls. */
#pragma once

#include "tui/widgets/view.h"

extern const ViewType timeline_view;
