#include "export/chart.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "analysis/summary.h"
#include "table/comparison_words.h"
#include "text/text.h"

enum { COMMAND_COLUMNS = 100, SENTENCE_COLUMNS = 600, NOTES_MAX = 8 };

/* The end of the longest prefix that fits. A combining mark takes a column, to bound the bytes. */
static const char *find_limit(const char *text, int columns)
{
	for (; *text; text = g_utf8_next_char(text)) {
		columns -= g_unichar_iswide(g_utf8_get_char(text)) ? 2 : 1;
		if (columns < 0)
			break;
	}
	return text;
}

char *chart_elide(const char *text, int columns)
{
	if (!*find_limit(text, columns))
		return g_strdup(text);
	return g_strdup_printf("%.*s…", (int)(find_limit(text, columns - 1) - text), text);
}

void chart_add_line(Chart *chart, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *line = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	g_ptr_array_add(chart->caption, chart_elide(line, SENTENCE_COLUMNS));
}

void chart_add_tone_legend(Chart *chart, const char *with_verdicts, const char *without)
{
	Metric metric = chart->sides->filter.metric;

	if (chart->has_verdicts)
		chart_add_line(
		    chart, "▲ Red is %s, ▼ blue is %s, and grey is within noise or too small to test. %s",
		    verdict_name(VERDICT_SLOWER, metric), verdict_name(VERDICT_FASTER, metric),
		    with_verdicts);
	else
		chart_add_line(
		    chart, "No verdict: △ amber is more and ▽ violet is less, but either may be noise. %s",
		    without);
}

/* Where the first line ends. The line gets at least a third of what fits, and "::" is not split. */
static const char *find_break(const char *text, int columns, const char *breaks)
{
	const char *limit = find_limit(text, columns), *least = text + (limit - text) / 3;

	for (; *limit && *breaks; breaks++)
		for (const char *end = limit; end > least; end--)
			if (end[-1] == *breaks && *end != *breaks)
				return end;
	return limit;
}

void chart_wrap(GPtrArray *lines, const char *text, int columns, const char *breaks)
{
	for (const char *end; *text; text = end) {
		end = find_break(text, columns, breaks);
		g_ptr_array_add(lines, g_strchomp(g_strndup(text, (size_t)(end - text))));
	}
}

GPtrArray *chart_wrap_caption(const Chart *chart, int columns)
{
	GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);

	for (uint32_t i = 0; i < chart->caption->len; i++)
		chart_wrap(lines, chart->caption->pdata[i], columns, " ");
	return lines;
}

static Chart *chart_new(const Selection *sides, uint32_t side_count, const GraphLimits *limits)
{
	Chart *chart = g_new0(Chart, 1);

	chart->profile = sides->profile;
	chart->sides = sides;
	chart->side_count = side_count;
	chart->limits = limits;
	chart->caption = g_ptr_array_new_with_free_func(g_free);
	chart->names = names_new(true);
	names_update(chart->names, chart->profile);
	return chart;
}

static void add_notes(Chart *chart, const GPtrArray *notes)
{
	for (uint32_t i = 0; i < MIN(notes->len, NOTES_MAX); i++)
		chart_add_line(chart, "Note: %s", (const char *)notes->pdata[i]);
	if (notes->len > NOTES_MAX)
		chart_add_line(chart, "The text report has more notes.");
}

Chart *chart_of_selection(const Selection *selection, const GraphLimits *limits)
{
	Chart *chart = chart_new(selection, 1, limits);
	g_autoptr(Summary) summary = summary_new(selection, false);
	g_autofree char *command = text_printable(selection->profile->command);
	g_autofree char *filters = filter_describe_samples(&selection->filter);

	chart->title = chart_elide(*command ? command : "Profile", COMMAND_COLUMNS);
	chart_add_line(chart, "%s", summary->cost);
	if (*filters)
		chart_add_line(chart, "Filters: %s", filters);
	if (summary->emptiness)
		chart_add_line(chart, "%s", summary->emptiness);
	add_notes(chart, summary->warnings);
	return chart;
}

Chart *chart_of_comparison(const Comparison *comparison, const GraphLimits *limits)
{
	Chart *chart = chart_new(comparison->sides, SIDE_COUNT, limits);
	g_autoptr(GPtrArray) findings = comparison_findings(comparison, chart->names);

	chart->comparison = comparison;
	chart->has_verdicts = comparison_is_tested(comparison);
	chart->title = comparison_headline(comparison);
	for (uint32_t i = 0; i < findings->len; i++)
		if (strcmp(findings->pdata[i], chart->title) != 0)
			chart_add_line(chart, "%s", (const char *)findings->pdata[i]);
	add_notes(chart, comparison->notes);
	return chart;
}

void chart_free(Chart *chart)
{
	if (!chart)
		return;
	names_free(chart->names);
	g_free(chart->title);
	g_ptr_array_unref(chart->caption);
	g_free(chart);
}

static char *format_amount(const Chart *chart, double amount)
{
	if (chart->comparison)
		return comparison_format_cost(chart->comparison, amount, false);
	return metric_format(chart->sides->filter.metric, amount);
}

char *chart_format_share(const Chart *chart, const Cost *cost)
{
	double first = cost_percent(cost[0], chart->sides[0].total);

	if (!chart->comparison)
		return first > 0 && first < 0.05 ? g_strdup("<0.1%") : g_strdup_printf("%.1f%%", first);
	return g_strdup_printf("%.1f%% before and %.1f%% after", first,
	                       cost_percent(cost[AFTER], chart->sides[AFTER].total));
}

static bool is_nothing(const Chart *chart, const Cost *cost)
{
	return cost_is_zero(cost[0]) && cost_is_zero(cost[chart->side_count - 1]);
}

char *chart_format_cost(const Chart *chart, const Cost *cost)
{
	if (is_nothing(chart, cost))
		return g_strdup("0");
	g_autofree char *amount = format_amount(chart, cost->amount);
	if (chart->comparison) {
		g_autofree char *after = format_amount(chart, cost[AFTER].amount);
		return g_strdup_printf("%s → %s", amount, after);
	}
	g_autofree char *share = chart_format_share(chart, cost);
	return g_strdup_printf("%s (%s)", share, amount);
}

char *chart_describe_cost(const Chart *chart, const Cost *cost)
{
	g_autofree char *text = chart_format_cost(chart, cost);

	if (is_nothing(chart, cost) || chart->sides->exact)
		return g_steal_pointer(&text);
	if (!chart->comparison)
		return g_strdup_printf("%s in %" PRId64 " sample%s", text, cost->samples,
		                       cost->samples == 1 ? "" : "s");
	g_autofree char *difference =
	    comparison_format_cost(chart->comparison, cost[AFTER].amount - cost[BEFORE].amount, true);
	return g_strdup_printf("%s (%s)", text, difference);
}

char *chart_describe_change(const Chart *chart, const Change *change)
{
	if (change->means[BEFORE] == 0 && change->means[AFTER] == 0)
		return g_strdup("0");
	g_autofree char *words = comparison_describe_change(chart->comparison, change);
	GString *text = g_string_new(words);

	g_string_replace(text, "->", "→", 1);
	return g_string_free(g_string_append(text, change->verdict ? "" : ", not tested"), FALSE);
}

char *chart_describe_place(const Chart *chart, uint32_t function)
{
	const ProfileFunction *entry = profile_function(chart->profile, function);
	g_autoptr(GString) place = g_string_new(profile_module(chart->profile, entry->module)->name);
	g_autofree char *path =
	    source_map_show(chart->sides->filter.source_map, profile_file(chart->profile, entry->file));

	if (*path)
		g_string_append_printf(place, "%s%s", place->len ? ", " : "", path);
	if (*path && entry->line)
		g_string_append_printf(place, ":%u", entry->line);
	return text_printable(place->str);
}

Tone chart_tone(const Chart *chart, const Change *change)
{
	/* Without a test, these thresholds keep tiny differences from colouring everything. */
	const double least_of_whole = 0.005, least_of_own = 0.02;
	const double *whole = chart->comparison->whole.means;
	double difference = change_difference(change);

	if (change_is_significant(change))
		return change->verdict == VERDICT_SLOWER ? TONE_SLOWER : TONE_FASTER;
	if (chart->has_verdicts || fabs(difference) <= least_of_own * change->means[BEFORE] ||
	    fabs(difference) < least_of_whole * MAX(whole[BEFORE], whole[AFTER]))
		return TONE_NEUTRAL;
	return difference > 0 ? TONE_MORE : TONE_LESS;
}

bool chart_prefers_self(const Chart *chart, const Change *self, const Change *total)
{
	Tone tone = chart_tone(chart, self);

	return tone != TONE_NEUTRAL && tone != chart_tone(chart, total);
}

char *chart_format_mark(const Chart *chart, const Change *change, bool is_self)
{
	static const char *const signs[TONE_COUNT] = {
		[TONE_SLOWER] = "▲", [TONE_FASTER] = "▼", [TONE_MORE] = "△", [TONE_LESS] = "▽"
	};
	const char *sign = signs[chart_tone(chart, change)];
	g_autofree char *percent =
	    change->means[AFTER] == 0 ? g_strdup("gone") : change_format_percent(change);

	return sign ? g_strdup_printf("%s %s%s", sign, is_self ? "self " : "", percent) : g_strdup("");
}
