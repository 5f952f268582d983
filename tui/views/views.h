/* The browser's views. Each is defined in the file of its name, or in the one that is given. */
#pragma once

#include "tui/widgets/view.h"

/* The tabs of a profile. */
extern const ViewType overview_view, flat_view, tree_view, flame_view, heat_view, timeline_view,
    waits_view, command_output_view, calls_view, frames_view, heap_view;

/* In changes.c, a comparison's tabs: Flat, by total or by self cost; Calls; and Summary. */
extern const ViewType changes_view, changed_calls_view, findings_view;

/* Opened on top of a tab. */
extern const ViewType function_view, assembly_view, details_view, threads_view, quality_view,
    help_view;
extern const ViewType group_view; /* flat.c: the functions of the subject, a module or a file */
extern const ViewType stall_view; /* stalls.c: the stack of the subject, a stall or a sample */
extern const ViewType wait_view; /* waits.c: who waited for the subject's object, and who held it */

/* Panes of the Timeline and of the Overview, in stalls.c and waits.c. */
extern const ViewType stalls_pane, top_stalls_pane, top_waits_pane;
