#include "export/picture.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "analysis/summary.h"
#include "table/comparison_words.h"
#include "text/text.h"

enum { COMMAND_COLUMNS = 100, SENTENCE_COLUMNS = 600, NOTES_MAX = 8 };

/* The longest start of `text` that fits ends here. Marks of no width count, to bound the bytes. */
static const char *find_limit(const char *text, int columns)
{
	for (; *text; text = g_utf8_next_char(text)) {
		columns -= g_unichar_iswide(g_utf8_get_char(text)) ? 2 : 1;
		if (columns < 0)
			break;
	}
	return text;
}

char *picture_elide(const char *text, int columns)
{
	if (!*find_limit(text, columns))
		return g_strdup(text);
	return g_strdup_printf("%.*s…", (int)(find_limit(text, columns - 1) - text), text);
}

void picture_say(Picture *picture, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *line = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	g_ptr_array_add(picture->caption, picture_elide(line, SENTENCE_COLUMNS));
}

void picture_say_tones(Picture *picture, const char *with_verdicts, const char *without)
{
	Metric metric = picture->sides->filter.metric;

	if (picture->has_verdicts)
		picture_say(picture,
		            "▲ Red is %s, ▼ blue is %s, and grey is within noise or too small to test. %s",
		            verdict_name(VERDICT_SLOWER, metric), verdict_name(VERDICT_FASTER, metric),
		            with_verdicts);
	else
		picture_say(picture,
		            "No verdict: △ amber is more and ▽ violet is less, but either may be noise. %s",
		            without);
}

/* Where the first line ends. It keeps a third of what would fit, and "::" stays together. */
static const char *find_break(const char *text, int columns, const char *breaks)
{
	const char *limit = find_limit(text, columns), *least = text + (limit - text) / 3;

	for (; *limit && *breaks; breaks++)
		for (const char *end = limit; end > least; end--)
			if (end[-1] == *breaks && *end != *breaks)
				return end;
	return limit;
}

void picture_wrap(GPtrArray *lines, const char *text, int columns, const char *breaks)
{
	for (const char *end; *text; text = end) {
		end = find_break(text, columns, breaks);
		g_ptr_array_add(lines, g_strchomp(g_strndup(text, (size_t)(end - text))));
	}
}

GPtrArray *picture_wrap_caption(const Picture *picture, int columns)
{
	GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);

	for (uint32_t i = 0; i < picture->caption->len; i++)
		picture_wrap(lines, picture->caption->pdata[i], columns, " ");
	return lines;
}

static Picture *picture_new(const Selection *sides, uint32_t side_count)
{
	Picture *picture = g_new0(Picture, 1);

	picture->profile = sides->profile;
	picture->sides = sides;
	picture->side_count = side_count;
	picture->caption = g_ptr_array_new_with_free_func(g_free);
	picture->names = names_new(true);
	names_update(picture->names, picture->profile);
	return picture;
}

static void say_notes(Picture *picture, const GPtrArray *notes)
{
	for (uint32_t i = 0; i < MIN(notes->len, NOTES_MAX); i++)
		picture_say(picture, "Note: %s", (const char *)notes->pdata[i]);
	if (notes->len > NOTES_MAX)
		picture_say(picture, "The text report has more notes.");
}

Picture *picture_of_selection(const Selection *selection)
{
	Picture *picture = picture_new(selection, 1);
	g_autoptr(Summary) summary = summary_new(selection, false);
	g_autofree char *command = text_printable(selection->profile->command);
	g_autofree char *filters = filter_describe_samples(&selection->filter);

	picture->title = picture_elide(*command ? command : "Profile", COMMAND_COLUMNS);
	picture_say(picture, "%s", summary->cost);
	if (*filters)
		picture_say(picture, "Filters: %s", filters);
	if (summary->emptiness)
		picture_say(picture, "%s", summary->emptiness);
	say_notes(picture, summary->warnings);
	return picture;
}

Picture *picture_of_comparison(const Comparison *comparison)
{
	Picture *picture = picture_new(comparison->sides, SIDE_COUNT);
	g_autoptr(GPtrArray) findings = comparison_findings(comparison, picture->names);

	picture->comparison = comparison;
	picture->has_verdicts = comparison_is_tested(comparison);
	picture->title = comparison_headline(comparison);
	for (uint32_t i = 0; i < findings->len; i++)
		if (strcmp(findings->pdata[i], picture->title) != 0)
			picture_say(picture, "%s", (const char *)findings->pdata[i]);
	say_notes(picture, comparison->notes);
	return picture;
}

void picture_free(Picture *picture)
{
	if (!picture)
		return;
	names_free(picture->names);
	g_free(picture->title);
	g_ptr_array_unref(picture->caption);
	g_free(picture);
}

/* The only place that knows a cost's unit. */
static char *format_amount(const Picture *picture, double amount)
{
	if (picture->comparison)
		return comparison_format_cost(picture->comparison, amount, false);
	return metric_format(picture->sides->filter.metric, amount);
}

char *picture_format_share(const Picture *picture, const Cost *cost)
{
	double first = cost_percent(cost[0], picture->sides[0].total);

	if (!picture->comparison)
		return first > 0 && first < 0.05 ? g_strdup("<0.1%") : g_strdup_printf("%.1f%%", first);
	return g_strdup_printf("%.1f%% before and %.1f%% after", first,
	                       cost_percent(cost[AFTER], picture->sides[AFTER].total));
}

static bool is_nothing(const Picture *picture, const Cost *cost)
{
	return cost_is_zero(cost[0]) && cost_is_zero(cost[picture->side_count - 1]);
}

char *picture_format_cost(const Picture *picture, const Cost *cost)
{
	if (is_nothing(picture, cost))
		return g_strdup("0");
	g_autofree char *amount = format_amount(picture, cost->amount);
	if (picture->comparison) {
		g_autofree char *after = format_amount(picture, cost[AFTER].amount);
		return g_strdup_printf("%s → %s", amount, after);
	}
	g_autofree char *share = picture_format_share(picture, cost);
	return g_strdup_printf("%s (%s)", share, amount);
}

char *picture_describe_cost(const Picture *picture, const Cost *cost)
{
	g_autofree char *text = picture_format_cost(picture, cost);

	if (is_nothing(picture, cost) || picture->sides->exact)
		return g_steal_pointer(&text);
	if (!picture->comparison)
		return g_strdup_printf("%s in %" PRId64 " sample%s", text, cost->samples,
		                       cost->samples == 1 ? "" : "s");
	g_autofree char *difference =
	    comparison_format_cost(picture->comparison, cost[AFTER].amount - cost[BEFORE].amount, true);
	return g_strdup_printf("%s (%s)", text, difference);
}

char *picture_describe_change(const Picture *picture, const Change *change)
{
	if (change->means[BEFORE] == 0 && change->means[AFTER] == 0)
		return g_strdup("0");
	g_autofree char *words = comparison_describe_change(picture->comparison, change);
	GString *text = g_string_new(words);

	g_string_replace(text, "->", "→", 1);
	return g_string_free(g_string_append(text, change->verdict ? "" : ", not tested"), FALSE);
}

char *picture_describe_place(const Picture *picture, uint32_t function)
{
	const ProfileFunction *entry = profile_function(picture->profile, function);
	const char *path = profile_file(picture->profile, entry->file)->path;
	g_autoptr(GString) place = g_string_new(profile_module(picture->profile, entry->module)->name);
	g_autofree char *shown = source_map_show(picture->sides->filter.source_map, path);

	if (*path)
		g_string_append_printf(place, "%s%s", place->len ? ", " : "", shown);
	if (*path && entry->line)
		g_string_append_printf(place, ":%u", entry->line);
	return text_printable(place->str);
}

Tone picture_tone(const Picture *picture, const Change *change)
{
	/* Without a test, at least this keeps the slightest differences from colouring everything. */
	const double least_of_whole = 0.005, least_of_own = 0.02;
	const double *whole = picture->comparison->whole.means;
	double difference = change_difference(change);

	if (change_is_significant(change))
		return change->verdict == VERDICT_SLOWER ? TONE_SLOWER : TONE_FASTER;
	if (picture->has_verdicts || fabs(difference) <= least_of_own * change->means[BEFORE] ||
	    fabs(difference) < least_of_whole * MAX(whole[BEFORE], whole[AFTER]))
		return TONE_NEUTRAL;
	return difference > 0 ? TONE_MORE : TONE_LESS;
}

bool picture_prefers_self(const Picture *picture, const Change *self, const Change *total)
{
	Tone tone = picture_tone(picture, self);

	return tone != TONE_NEUTRAL && tone != picture_tone(picture, total);
}

char *picture_format_mark(const Picture *picture, const Change *change, bool is_self)
{
	static const char *const signs[TONE_COUNT] = {
		[TONE_SLOWER] = "▲", [TONE_FASTER] = "▼", [TONE_MORE] = "△", [TONE_LESS] = "▽"
	};
	const char *sign = signs[picture_tone(picture, change)];
	g_autofree char *percent =
	    change->means[AFTER] == 0 ? g_strdup("gone") : change_format_percent(change);

	return sign ? g_strdup_printf("%s %s%s", sign, is_self ? "self " : "", percent) : g_strdup("");
}
