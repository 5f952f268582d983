/* Garbage collection on the Timeline: a lane for each process that collects, and a list of the
 * longest pauses. */
#pragma once

#include "analysis/lanes.h"
#include "tui/widgets/view.h"

extern const ViewType gc_pauses_pane;

/* By process, whether it passes the filter and has pauses in its time range. Free with g_free. */
bool *gc_lane_mark_processes(const Selection *selection);

/* By slice, the share of it for which the process was paused, which is above 0 wherever a
 * collection ended. Free with g_free. */
double *gc_lane_fill(const Profile *profile, uint32_t process, Slicing slicing);

/* The process's collections that touch a slice, in words. Free with g_free. */
char *gc_lane_describe(const Profile *profile, uint32_t process, Slicing slicing, uint32_t slice);
