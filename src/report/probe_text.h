/* The text of the views that come from probes, which is more than one plain table. */
#pragma once

#include "report/report.h"

/* Each is the `write_text` of a ReportView. */
void probe_text_write_calls(TextPage *page, const Report *report);
void probe_text_write_frames(TextPage *page, const Report *report);
void probe_text_write_slow_calls(TextPage *page, const Report *report);

/* The top calls and the slowest frames, for the end of a recording. Nothing without probes. */
void probe_text_write_brief(TextPage *page);
