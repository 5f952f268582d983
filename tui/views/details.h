/* The full name, module and source file of the subject's function, however long they are. */
#pragma once

#include "tui/widgets/view.h"

extern const ViewType details_view;
