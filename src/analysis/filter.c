#include "analysis/filter.h"

#include "analysis/text.h"

const Filter filter_default = { .metric = METRIC_CPU };

static const struct {
	const char *name, *title;
} metrics[METRIC_COUNT] = {
	[METRIC_CPU] = { "cpu", "CPU time" },
	[METRIC_WAIT] = { "wait", "Wait time" },
	[METRIC_WALL] = { "wall", "Wall time" },
};

const char *metric_name(Metric metric)
{
	return metrics[metric].name;
}

const char *metric_title(Metric metric)
{
	return metrics[metric].title;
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
	for (; patterns && *patterns; patterns++)
		g_string_append_printf(words, " %s %s", option, *patterns);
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
	return text_printable(words->str + (words->len > 0));
}

char *filter_describe_samples(const Filter *filter)
{
	Filter rest = *filter;

	rest.min_count = 0;
	rest.min_percent = 0;
	return filter_describe(&rest);
}
