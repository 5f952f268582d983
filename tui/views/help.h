/* The help screen: the keys, and in full the notes for which the header has no room. */
#pragma once

#include "tui/widgets/view.h"

extern const ViewType help_view;
