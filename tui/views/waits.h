/* Waiting time, by the object waited for and by call site. */
#pragma once

#include "tui/widgets/view.h"

extern const ViewType waits_view;     /* the Waits tab */
extern const ViewType top_waits_pane; /* for the Overview */
extern const ViewType wait_view;      /* who waited for the subject's object, and who held it */
