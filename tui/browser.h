/* The full-screen browser, for a saved profile or a live recording. */
#pragma once

#include "compare/comparison.h"
#include "record/control.h"

/* Parses filter options into a filter that owns its patterns and has none yet. */
typedef bool FilterParser(const char *text, Filter *filter, GError **error);

/* Whether standard input and output are a terminal that can show the browser. Changes nothing. */
bool browser_check_terminal(GError **error);

/* Returns, with the terminal restored, when the user or `control` ends the browser or the terminal
 * goes away. In the background the browser leaves the terminal alone, and goes on serving
 * `control`. */
bool browser_run(Control *control, const Filter *filter, FilterParser *parse, GError **error);

/* The same for a comparison, whose profile `control` gives. */
bool browser_compare(Control *control, const Comparison *comparison, GError **error);
