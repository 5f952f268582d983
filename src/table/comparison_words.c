#include "table/comparison_words.h"

#include <math.h>

#include "table/changed_rows.h"
#include "text/text.h"

enum { CAUSES_MAX = 8, LISTED_MAX = 8, COMMAND_CHARACTERS_MAX = 200 };

static char *format_cost(Basis basis, Metric metric, double cost, bool with_sign)
{
	const char *sign = cost < 0 ? "-" : with_sign && cost > 0 ? "+" : "";

	if (basis == BASIS_SHARE)
		return g_strdup_printf("%s%.*f%s", sign, fabs(cost) < 1 ? 2 : 1, fabs(cost),
		                       with_sign ? " pt" : "%");
	g_autofree char *amount = metric_format(metric, fabs(cost));

	return g_strconcat(sign, amount, NULL);
}

char *comparison_format_cost(const Comparison *comparison, double cost, bool with_sign)
{
	return format_cost(comparison->basis, comparison->filter.metric, cost, with_sign);
}

static char *describe_change(Basis basis, Metric metric, const Change *change)
{
	g_autofree char *before = format_cost(basis, metric, change->means[BEFORE], false);
	g_autofree char *after = format_cost(basis, metric, change->means[AFTER], false);
	g_autofree char *percent = change_format_percent(change);
	g_autofree char *interval = change_format_interval(change);
	g_autofree char *p = change_format_p(change->p_adjusted);
	GString *text = g_string_new(NULL);

	g_string_printf(text, "%s -> %s", before, after);
	if (change->means[BEFORE] > 0)
		g_string_append_printf(text, ", %s", percent);
	if (change->verdict != VERDICT_NONE)
		g_string_append_printf(text, " (%s%sp %s): %s", interval, *interval ? ", " : "", p,
		                       verdict_name(change->verdict, metric));
	return g_string_free(text, FALSE);
}

char *comparison_describe_change(const Comparison *comparison, const Change *change)
{
	return describe_change(comparison->basis, comparison->filter.metric, change);
}

char *comparison_headline(const Comparison *comparison)
{
	const char *title = metrics[comparison->filter.metric].title;
	g_autofree char *change = comparison_describe_change(comparison, &comparison->whole);
	uint32_t changed = 0;

	if (comparison->basis != BASIS_SHARE)
		return g_strdup_printf("%s%s %s%s", title, comparison->basis == BASIS_RUN ? "" : "/op",
		                       change, comparison->whole.verdict ? "" : ": no verdict");
	for (uint32_t id = 0; id < comparison->profile->functions->len; id++)
		changed += comparison->functions[id].is_cause;
	if (changed > 0)
		return g_strdup_printf("%s by share: %u function%s changed", title, changed,
		                       changed == 1 ? "" : "s");
	return g_strdup_printf(
	    "%s by share: %s", title,
	    comparison->tests ? verdict_name(VERDICT_NOISE, comparison->filter.metric) : "no verdict");
}

static char *describe_side(const Comparison *comparison, Side side)
{
	const char *command = comparison->commands[side];
	bool cut = g_utf8_strlen(command, -1) > COMMAND_CHARACTERS_MAX;
	g_autofree char *start = cut ? g_utf8_substring(command, 0, COMMAND_CHARACTERS_MAX) : NULL;

	return g_strdup_printf("%s %u run%s%s%s%s",
	                       side == BEFORE ? "Before:" : "After: ", comparison->runs[side],
	                       comparison->runs[side] == 1 ? "" : "s", *command ? " of " : "",
	                       cut ? start : command, cut ? "..." : "");
}

static char *describe_cause(const Comparison *comparison, const Names *names, uint32_t id)
{
	const FunctionChange *cause = &comparison->functions[id];
	Metric metric = comparison->filter.metric;
	bool by_self = change_is_significant(&cause->self) &&
	               (!change_is_significant(&cause->total) ||
	                change_difference(&cause->total) * cause->effect < 0);
	g_autofree char *effect = comparison_format_cost(comparison, cause->effect, true);
	g_autofree char *percent = change_format_percent(by_self ? &cause->self : &cause->total);
	GString *text = g_string_new(NULL);

	if (cause->is_cause)
		g_string_printf(text, "Cause: %s %s %s (%s%s) and accounts for %s", names_get(names, id),
		                metric_unit(metric)->verb,
		                verdict_name(cause->effect > 0 ? VERDICT_SLOWER : VERDICT_FASTER, metric),
		                by_self ? "self " : "", percent, effect);
	else
		g_string_printf(text, "Suspect: %s (%s) is within noise, but accounts for %s",
		                names_get(names, id), percent, effect);
	if (cause->spent_in != id)
		g_string_append_printf(text, ", %s %s", metric_unit(metric)->spent_in,
		                       names_get(names, cause->spent_in));
	else if (change_difference(&cause->self) / cause->effect < 0.5)
		g_string_append(text, ", spread over what it calls");
	return g_string_free(g_string_append_c(text, '.'), FALSE);
}

static void add_causes(GPtrArray *lines, const Comparison *comparison, const Names *names,
                       const Rows *rows)
{
	uint32_t count = 0;

	for (uint32_t at = 0; at < rows->array->len; at++) {
		uint32_t id = rows_at(rows, at)->function;
		if (comparison->functions[id].effect != 0 && count++ < CAUSES_MAX)
			g_ptr_array_add(lines, describe_cause(comparison, names, id));
	}
	if (count > CAUSES_MAX)
		g_ptr_array_add(lines, g_strdup_printf("Smaller causes: %u.", count - CAUSES_MAX));
	if (count == 0 && change_is_significant(&comparison->whole))
		g_ptr_array_add(lines, g_strdup("No one function stands out from its noise."));
}

static void add_list(GPtrArray *lines, const Comparison *comparison, const Names *names,
                     const Rows *rows, Presence presence)
{
	g_autoptr(GString) text = g_string_new(presence == PRESENT_NEW ? "New:" : "Vanished:");
	uint32_t count = 0;

	for (uint32_t at = 0; at < rows->array->len; at++) {
		const Row *row = rows_at(rows, at);
		if (comparison->functions[row->function].presence != presence || count++ >= LISTED_MAX)
			continue;
		g_autofree char *cost =
		    comparison_format_cost(comparison, fabs(change_difference(row->change)), false);
		g_string_append_printf(text, "%s %s (%s)", count > 1 ? "," : "",
		                       names_get(names, row->function), cost);
	}
	if (count > LISTED_MAX)
		g_string_append_printf(text, " and %u more", count - LISTED_MAX);
	if (count > 0)
		g_ptr_array_add(lines, g_strconcat(text->str, ".", NULL));
}

static char *describe_longest(const GcPauses *pauses)
{
	return pauses->count > 0 ? gc_describe_longest(pauses) : g_strdup("none");
}

/* These figures are not tested. The function [gc] is, like any other. */
static void add_gc(GPtrArray *lines, const Comparison *comparison)
{
	const GcFigures *before = &comparison->gc[BEFORE], *after = &comparison->gc[AFTER];
	if (!gc_figures_exist(before) && !gc_figures_exist(after))
		return;
	g_autofree char *longest_before = describe_longest(&before->pauses);
	g_autofree char *longest_after = describe_longest(&after->pauses);

	text_add_note(
	    lines, "GC       %.1f%% -> %.1f%% of CPU; %s%.1f -> %s%.1f pauses a run, longest %s -> %s",
	    cost_percent(before->cost, before->whole), cost_percent(after->cost, after->whole),
	    gc_qualify_count(&before->pauses), before->pauses.count / comparison->gc_recordings[BEFORE],
	    gc_qualify_count(&after->pauses), after->pauses.count / comparison->gc_recordings[AFTER],
	    longest_before, longest_after);
}

GPtrArray *comparison_findings(const Comparison *comparison, const Names *names)
{
	GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(Rows) rows = rows_changed(comparison, RANK_TOTALS);
	g_autofree char *filters = filter_describe_samples(&comparison->filter);

	g_ptr_array_add(lines, describe_side(comparison, BEFORE));
	g_ptr_array_add(lines, describe_side(comparison, AFTER));
	if (*filters)
		g_ptr_array_add(lines, g_strconcat("Filters: ", filters, NULL));
	g_ptr_array_add(lines, g_strdup(""));
	g_ptr_array_add(lines, comparison_headline(comparison));
	if (comparison->elapsed.means[BEFORE] > 0) {
		g_autofree char *elapsed = describe_change(BASIS_RUN, METRIC_WALL, &comparison->elapsed);
		g_ptr_array_add(lines, g_strconcat("Elapsed  ", elapsed, NULL));
	}
	add_gc(lines, comparison);
	add_causes(lines, comparison, names, rows);
	add_list(lines, comparison, names, rows, PRESENT_NEW);
	add_list(lines, comparison, names, rows, PRESENT_VANISHED);
	return lines;
}
