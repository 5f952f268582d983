/* Lists of stalls, and the stack of one. */
#pragma once

#include "tui/widgets/view.h"

extern const ViewType stalls_pane;     /* for the Timeline */
extern const ViewType top_stalls_pane; /* for the Overview: the longest at each place */
extern const ViewType stall_view;      /* the stack of the subject, a stall or a sample */
