/* What a comparison found, in words. */
#pragma once

#include "analysis/names.h"
#include "compare/comparison.h"

/* "1.25 s" or "12.5%". `with_sign` is for a difference. Free with g_free. */
char *comparison_format_cost(const Comparison *comparison, double cost, bool with_sign);

/* One printable line on the whole program, which ends in the verdict. Free with g_free. */
char *comparison_headline(const Comparison *comparison);

/* "1.00 s -> 1.30 s, +30.0% (+25.0 to +35.2%, p 0.002): slower". Free with g_free. */
char *comparison_describe_change(const Comparison *comparison, const Change *change);

/* The sentences of a report, up to its tables: printable, and without the notes. */
GPtrArray *comparison_findings(const Comparison *comparison, const Names *names);
