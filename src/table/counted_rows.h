/* Rows and words for what probes counted. */
#pragma once

#include "analysis/counts.h"
#include "table/rows.h"

#define NO_PROBES "Nothing was counted. Record with --count PATTERN or --time PATTERN."

/* The probed functions that `patterns` matches (all for NULL): the most called first, and the
 * skipped last. One that the profile has no function for is a ROW_PROBE. */
Rows *rows_counted(const Selection *selection, char **patterns);

/* NULL unless the row is a probe, or a function that has one. */
const CountedFunction *row_counted(const Selection *selection, const Row *row);

/* What to know before trusting a function's counts, such as "inlined copies are uncounted"; or "".
 * Printable. Free with g_free. */
char *counted_remark(const CountedFunction *counted);

/* "1,234 calls counted", with that remark. Free with g_free. */
char *counted_describe(const CountedFunction *counted);

/* A warning if counts are shown under a filter that they cannot follow, else NULL. */
const char *counts_caveat(const Selection *selection);
