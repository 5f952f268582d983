/* A comparison as CSV or JSON. docs/compare.md lists the members. */
#pragma once

#include "compare/comparison.h"
#include "report/data_writer.h"

void comparison_write_data(FILE *out, const Comparison *comparison, ReportFormat format);
