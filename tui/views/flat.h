/* The Flat tab: a table by function, line, file or module. The last two unfold to functions. */
#pragma once

#include "tui/widgets/view.h"

extern const ViewType flat_view;

/* The functions of the module or the file that is its subject. */
extern const ViewType group_view;
