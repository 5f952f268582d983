/* The views of `cgattach report`. A view is one entry of `report_views`. */
#pragma once

#include "report/report.h"

extern const ReportView report_views[]; /* the default first; ends with a NULL name */

/* NULL if there is none. */
const ReportView *report_view_find(const char *name);
