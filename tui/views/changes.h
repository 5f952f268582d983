/* A comparison's tabs, other than its Tree. */
#pragma once

#include "tui/widgets/view.h"

extern const ViewType changes_view;       /* Flat, by total or by self cost */
extern const ViewType changed_calls_view; /* Calls */
extern const ViewType findings_view;      /* Summary */
