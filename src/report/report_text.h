/* A report as text. */
#pragma once

#include "report/report.h"

/* The caller checks `out` for errors. */
void report_write_text(FILE *out, const Report *report);

/* Only the lines above the table: the command, the totals, and how far to trust them. */
void report_write_summary(const TextPage *page, const Report *report);
