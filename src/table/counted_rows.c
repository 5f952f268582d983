#include "table/counted_rows.h"

#include <math.h>

#include "profile/pattern.h"
#include "text/text.h"

#define PROBE_KEYS (UINT64_C(1) << 63) /* above those of functions */

static int by_calls(const void *left, const void *right, void *selection)
{
	const CountedFunction *a = row_counted(selection, left), *b = row_counted(selection, right);
	double calls_a = a->done ? a->calls : -1, calls_b = b->done ? b->calls : -1;

	return (calls_a < calls_b) - (calls_a > calls_b);
}

static bool is_wanted(const Profile *profile, const Row *row, char **patterns)
{
	for (char **pattern = patterns; pattern && *pattern; pattern++)
		if (pattern_matches_function(*pattern, row_full_name(profile, row),
		                             profile_module(profile, row->module)))
			return true;
	return !patterns;
}

/* By function. Shared code has the cost of all its twins, as it has their calls. */
static Tally *tally_counted(const Selection *selection)
{
	g_autofree uint32_t *keys = g_new0(uint32_t, selection->node_count);

	for (uint32_t at = 1; selection->counts && at < selection->node_count; at++)
		keys[at] =
		    counts_function_of_node(selection->counts, selection->profile, &selection->nodes[at]);
	return selection_tally(selection, keys, selection->profile->functions->len);
}

Rows *rows_counted(const Selection *selection, char **patterns)
{
	const Profile *profile = selection->profile;
	const Counts *counts = selection->counts;
	g_autofree Tally *tallies = tally_counted(selection);
	Rows *rows = rows_new();

	for (uint32_t at = 0; counts && at < counts->functions->len; at++) {
		const CountedFunction *counted = counts_at(counts, at);
		const Tally *tally = &tallies[counted->function];
		Row row = { .key = PROBE_KEYS | counted->probe,
			        .kind = ROW_PROBE,
			        .module = profile_probe(profile, counted->probe)->module,
			        .item = counted->probe };

		if (counted->function != FUNCTION_UNNAMED)
			row = row_of_function(profile, counted->function, tally->self, tally->total);
		if (selection->modules[row.module] && is_wanted(profile, &row, patterns))
			rows_add(rows, selection, &row);
	}
	Selection context = *selection;

	g_array_sort_with_data(rows_by_total(rows)->array, by_calls, &context);
	return rows;
}

const CountedFunction *row_counted(const Selection *selection, const Row *row)
{
	if (row->kind == ROW_PROBE)
		return counts_of_probe(selection->counts, row->item);
	return row->kind == ROW_FUNCTION ? counts_of_function(selection->counts, row->function) : NULL;
}

static GString *next_clause(GString *text)
{
	return g_string_append(text, text->len ? "; " : "");
}

static const char *shortfall(const CountedFunction *counted)
{
	uint32_t lacking = counted->asked & ~counted->done_by_all;

	if (!counted->done)
		return "skipped";
	if (!counted->done_by_all)
		return "a clone was skipped";
	if (lacking & PROBE_TIMES)
		return counted->done & PROBE_TIMES ? "a clone is not timed" : "not timed";
	return lacking & PROBE_LINES ? "lines are uncounted" : "";
}

char *counted_remark(const CountedFunction *counted)
{
	const MeasuredTimes *times = &counted->measured;
	g_autoptr(GString) text = g_string_new(shortfall(counted));

	if (*counted->reason)
		g_string_append_printf(text, "%s%s", text->len ? ": " : "", counted->reason);
	if (counted->sharers > 1 && counted->done)
		g_string_append_printf(next_clause(text), "calls of any of %u folded functions",
		                       counted->sharers);
	if (counted->partial)
		g_string_append(next_clause(text), "probed for part of the time");
	if (counted->inlined && counted->done)
		g_string_append(next_clause(text), "inlined copies are uncounted");
	if (counted->done & PROBE_TIMES && counted->calls > times->calls) {
		g_autofree char *count = text_count(counted->calls - times->calls);
		g_string_append_printf(next_clause(text), "%s not timed", count);
	}
	if (times->tail_calls > 0) {
		g_autofree char *count = text_count(times->tail_calls);
		g_string_append_printf(next_clause(text), "%s timed only up to a tail call", count);
	}
	return text_printable(text->str);
}

char *counted_describe(const CountedFunction *counted)
{
	g_autofree char *calls = text_count(counted->calls), *remark = counted_remark(counted);

	if (!counted->done)
		return g_strconcat("Probe ", remark, NULL);
	return g_strdup_printf("%s call%s counted%s%s", calls, counted->calls == 1 ? "" : "s",
	                       *remark ? "; " : "", remark);
}

const char *counts_caveat(const Selection *selection)
{
	if (!selection->counts || counts_can_follow(&selection->filter))
		return NULL;
	return "Counts and measured times are of the whole recording, despite filters.";
}
