/* How the recording went, with every warning in full. */
#pragma once

#include "tui/widgets/view.h"

extern const ViewType quality_view;
