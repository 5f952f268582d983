#include "analysis/filter.h"

#include <string.h>

#include "text/text.h"

const Filter filter_default = { .metric = METRIC_CPU };

Filter filter_copy(const Filter *filter)
{
	Filter copy = *filter;

	copy.threads = g_strdupv(filter->threads);
	copy.modules = g_strdupv(filter->modules);
	copy.focus = g_strdupv(filter->focus);
	copy.ignore = g_strdupv(filter->ignore);
	return copy;
}

void filter_clear(Filter *copy)
{
	g_clear_pointer(&copy->threads, g_strfreev);
	g_clear_pointer(&copy->modules, g_strfreev);
	g_clear_pointer(&copy->focus, g_strfreev);
	g_clear_pointer(&copy->ignore, g_strfreev);
}

void filter_toggle_pattern(char ***patterns, const char *pattern)
{
	g_autoptr(GStrvBuilder) kept = g_strv_builder_new();
	bool was_there = false;

	for (char **old = *patterns; old && *old; old++) {
		was_there |= strcmp(*old, pattern) == 0;
		if (strcmp(*old, pattern) != 0)
			g_strv_builder_add(kept, *old);
	}
	if (!was_there)
		g_strv_builder_add(kept, pattern);
	g_strfreev(*patterns);
	*patterns = g_strv_builder_end(kept);
	if (!**patterns)
		g_clear_pointer(patterns, g_strfreev);
}

bool filter_narrows(const Filter *filter)
{
	return filter->threads || filter->modules || filter->focus || filter->ignore ||
	       filter->from_ns || filter->to_ns;
}

const char *state_name(ThreadState state)
{
	static const char *const names[STATE_COUNT] = { "running", "runnable", "blocked" };

	return names[state];
}

bool filter_shows(const Filter *filter, Cost cost, Cost whole)
{
	return cost.samples >= filter->min_count && cost_percent(cost, whole) >= filter->min_percent;
}

static void describe_patterns(GString *words, const char *option, char **patterns)
{
	for (; patterns && *patterns; patterns++) {
		bool plain = **patterns && !strpbrk(*patterns, " \t\n'\"\\*?[]<>()&;|$`#~{}!");
		g_autofree char *quoted = g_shell_quote(*patterns);
		g_string_append_printf(words, " %s %s", option, plain ? *patterns : quoted);
	}
}

char *filter_describe(const Filter *filter)
{
	g_autoptr(GString) words = g_string_new(NULL);

	describe_patterns(words, "--thread", filter->threads);
	describe_patterns(words, "--module", filter->modules);
	describe_patterns(words, "--focus", filter->focus);
	describe_patterns(words, "--ignore", filter->ignore);
	if (filter->from_ns)
		g_string_append_printf(words, " --from %.9gs", (double)filter->from_ns / 1e9);
	if (filter->to_ns)
		g_string_append_printf(words, " --to %.9gs", (double)filter->to_ns / 1e9);
	if (filter->min_count)
		g_string_append_printf(words, " --min-count %" G_GINT64_FORMAT, filter->min_count);
	if (filter->min_percent > 0)
		g_string_append_printf(words, " --min-percent %g", filter->min_percent);
	if (filter->no_inline)
		g_string_append(words, " --no-inline");
	if (filter->mine)
		g_string_append(words, " --mine");
	if (filter->native)
		g_string_append(words, " --native");
	return text_printable(words->str + (words->len > 0));
}

char *filter_describe_samples(const Filter *filter)
{
	Filter rest = *filter;

	rest.min_count = 0;
	rest.min_percent = 0;
	return filter_describe(&rest);
}
