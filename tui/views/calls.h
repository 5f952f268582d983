/* The Calls tab: a table of the probed functions. */
#pragma once

#include "tui/widgets/view.h"

extern const ViewType calls_view;
