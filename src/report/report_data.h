/* A report as CSV or JSON. docs/reports.md lists the members. */
#pragma once

#include "report/data_writer.h"
#include "report/report.h"

void report_write_data(FILE *out, const Report *report, ReportFormat format);
