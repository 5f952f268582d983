/* TEMPORARY */
#pragma once

#include "report/comparison_data.h"
#include "report/comparison_text.h"

#define compared_write_text comparison_write_text
#define compared_write_csv(out, comparison) comparison_write_data(out, comparison, FORMAT_CSV)
#define compared_write_json(out, comparison) comparison_write_data(out, comparison, FORMAT_JSON)
