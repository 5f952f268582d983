/* The help screen: the keys, and in full the notes for which the header has no room. */
#include "tui/views/views.h"
#include "tui/widgets/text_view.h"

static void add_keys(View *view, bool after_text)
{
	const char *section = NULL; /* a heading that waits for the first key that applies */

	for (const Binding *key = bindings + 1; key < bindings + ACTION_COUNT; key++) {
		section = key->section ? key->section : section;
		if (view->model->comparison && !action_suits_comparison((Action)(key - bindings)))
			continue;
		g_autofree char *names = g_strjoin(" ", key->name, key->other_names, NULL);
		if (section && after_text)
			text_view_add(view, " ");
		if (section)
			text_view_add(view, "%s", section);
		text_view_add(view, "  %-15s %s", names, key->help);
		section = NULL;
		after_text = true;
	}
}

static void write_help(View *view)
{
	const GPtrArray *warnings = view_analysis(view)->summary->warnings;

	text_view_add_each(view, "Note: ", warnings);
	add_keys(view, warnings->len > 0);
	text_view_add(view, " ");
	text_view_add(view,
	              "The mouse selects, opens with a second click, sorts by a heading, and scrolls.");
	text_view_add(view, " ");
	if (view->model->comparison) {
		text_view_add(view,
		              "Costs are means over the runs. * marks a cause: the change starts in that "
		              "function, and its callers only follow. v switches between total and self. "
		              "p is corrected for the number of tests; the intervals are not.");
		return;
	}
	text_view_add(view,
	              "Self is the time spent in a function's own code. Total adds what it calls, "
	              "and counts a sample once however deep it recurses. +/- is the sampling "
	              "margin in points, at 95%% confidence.");
	if (view->model->profile->counters.tracks) {
		text_view_add(view, " ");
		text_view_add(view,
		              "Flat has the other metrics as far as they fit, each with what the function "
		              "calls. ~ in a heading marks estimates from samples; the rest is exact.");
	}
	if (view->model->profile->probes->len > 0) {
		text_view_add(view, " ");
		text_view_add(
		    view,
		    "Calls and Visits are counted by probes. Per call and Per visit divide the "
		    "sampled Total by them. Inclusive, Exclusive, Min, Mean, p99 and Max are "
		    "measured by the clock, less the probes' cost. %s marks a count that leaves out "
		    "inlined copies, a clone or part of the time.",
		    draw_unicode() ? "≥" : ">=");
	}
}

const ViewType help_view = {
	TEXT_VIEW,
	.label_heading = "Help",
	.opened_by = ACTION_HELP,
	.hints = { { ACTION_PAGE_DOWN, "more" }, { ACTION_SEARCH, "search" } },
	.write_text = write_help,
};
