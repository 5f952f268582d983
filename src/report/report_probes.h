/* The text of the views that come from probes, each a ReportView's `write_text`. */
#pragma once

#include "report/report.h"

void report_write_calls(FILE *out, const Report *report);
void report_write_frames(FILE *out, const Report *report);
void report_write_slow_calls(FILE *out, const Report *report);

/* The top of the calls and the frames, for the end of a recording. Nothing without probes. */
void report_write_probes_briefly(FILE *out, const Selection *selection);
