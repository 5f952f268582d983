/* The rows of the source and asm reports. */
#pragma once

#include "report/report.h"

/* These set the rows and texts of a report, for each function with cost that matches `patterns`,
 * the dearest first. Only for people are there headings, and rows of source among instructions. */
void listing_of_source(Report *report, char **patterns, bool for_people);
void listing_of_assembly(Report *report, char **patterns, bool for_people);
