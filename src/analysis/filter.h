/* Which samples count, what they weigh, and which rows are worth showing. */
#pragma once

#include "profile/profile.h"
#include "profile/source_map.h"

typedef struct {
	/* Whole nanoseconds, bytes, allocations or events. A double rounds past 2^53, where an integer
	 * would go on to overflow. */
	double amount;
	int64_t samples;
} Cost;

/* A filter of all zeros passes everything and measures CPU time. Only the result of filter_copy()
 * owns its patterns. */
typedef struct {
	Metric metric;
	bool no_inline, mine, native;
	char **threads, **modules, **focus, **ignore; /* each NULL, or patterns and then NULL */
	int64_t from_ns;
	int64_t to_ns; /* 0 for the end */
	int64_t min_count;
	double min_percent;
	bool keeps_visited_lines;    /* `min_count` and `min_percent` hide no visited line */
	bool is_for_other_tool;      /* whole stacks are wanted, and not a drawing of them */
	const SourceMap *source_map; /* for the paths that are shown; may be NULL */
} Filter;

extern const Filter filter_default;

Filter filter_copy(const Filter *filter);
void filter_clear(Filter *copy);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Filter, filter_clear)

/* Adds a pattern to a list that the filter owns, or removes the pattern if it is there. */
void filter_toggle_pattern(char ***patterns, const char *pattern);

const char *state_name(ThreadState state);

/* Whether the filter leaves out any thread, stack or time. */
bool filter_narrows(const Filter *filter);

/* Whether a row of this cost reaches --min-count and --min-percent. */
bool filter_shows(const Filter *filter, Cost cost, Cost whole);

/* The options that give this filter, as typed in a shell and without the metric; "" for none.
 * Printable. Free it. */
char *filter_describe(const Filter *filter);

/* The same, without the thresholds, which hide rows but leave every sample counted. */
char *filter_describe_samples(const Filter *filter);

static inline void cost_add(Cost *sum, Cost cost)
{
	sum->amount += cost.amount;
	sum->samples += cost.samples;
}

static inline bool cost_is_zero(Cost cost)
{
	return cost.amount == 0 && cost.samples == 0;
}

static inline double cost_percent(Cost cost, Cost whole)
{
	return whole.amount > 0 ? 100 * cost.amount / whole.amount : 0;
}

/* For sorting, with the most expensive first. */
static inline int cost_order(Cost left, Cost right)
{
	if (left.amount != right.amount)
		return left.amount > right.amount ? -1 : 1;
	return (left.samples < right.samples) - (left.samples > right.samples);
}
