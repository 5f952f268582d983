/* The rows of the source and asm reports. */
#pragma once

#include "report/report.h"

/* These set a report's rows and texts. They list each function that has cost or counted calls and
 * matches `patterns`, the most expensive first. `for_people` adds a heading to each function, and
 * source lines among its instructions. */
void listing_of_source(Report *report, char **patterns, bool for_people);
void listing_of_assembly(Report *report, char **patterns, bool for_people);
