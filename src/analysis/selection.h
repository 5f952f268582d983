/* The samples of a profile that pass a filter, summed once for all views. Time and memory are
 * linear in the samples and the distinct stacks, whatever their depth. */
#pragma once

#include "analysis/counts.h"
#include "analysis/shown_stacks.h"
#include "analysis/totals.h"

typedef struct {
	Cost cost;                /* in the filter's metric */
	Cost states[STATE_COUNT]; /* wall time, whatever the metric */
	bool is_tasks;            /* it is no thread, but stands for a process's tasks */
} ThreadCost;

/* Whether the thread has samples in any state. */
bool thread_cost_exists(const ThreadCost *thread);

typedef struct {
	Cost self, total;
	uint32_t node; /* the last node that added to the total; 0 if no node has this key */
} Tally;

typedef struct {
	const Profile *profile;
	Filter filter;
	Cost total;   /* has an amount but no samples if allocations were counted, and none recorded */
	Cost unowned; /* under --mine, the cost of stacks with none of the user's code */
	Cost incomplete;          /* the cost of stacks that were not unwound to their end */
	bool exact;               /* every allocation or event has its stack */
	double variance;          /* of the total, summed from its StackAmounts; 0 for time */
	Cost states[STATE_COUNT]; /* wall time that passes the filter, whatever the metric */
	Cost task_waits;          /* likewise; it is no thread's, so it is in no state */
	Totals *totals;
	const Ownership *ownership; /* that of the totals; NULL in a comparison */
	Counts *counts; /* NULL without probes. Its times are CPU time if the metric is not a time. */

	ShownStacks *shown;
	StackNode *nodes;
	uint32_t node_count;
	ThreadCost *threads;        /* by thread */
	Cost (*waits)[STATE_COUNT]; /* by wait and state */
	bool *modules;              /* by module: whether it passes */
	bool *thread_marks;         /* by thread: whether it passes */
	uint8_t *stack_marks;       /* private */
	Tally **other_tallies;      /* by metric, for selection_other_tally(); NULL in a comparison */
} Selection;

/* Refers to `profile` and to the filter's patterns; make a new one when the profile changes. */
Selection *selection_new(const Profile *profile, const Filter *filter);
/* The same, but faster, from totals that were made for the filter's time range. */
Selection *selection_of_totals(const Profile *profile, const Filter *filter, Totals *totals);
void selection_free(Selection *selection);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Selection, selection_free)

/* Whether the filter lets such a sample through, if it is in the time range. */
bool selection_admits(const Selection *selection, uint32_t thread, uint32_t stack);

/* Whether the profile has this metric, and can give it for the filter's time range. */
bool selection_offers(const Selection *selection, Metric metric);

/* How much of the recording lies in the filter's time range. */
static inline int64_t selection_duration_ns(const Selection *selection)
{
	return MIN(selection->filter.to_ns ?: INT64_MAX, selection->profile->counters.duration_ns) -
	       selection->filter.from_ns;
}

/* Whether the profile has a language's runtime, and is shown in the language's terms. */
static inline bool selection_shows_language(const Selection *selection)
{
	return selection->ownership->has_runtime && !selection->filter.native;
}

/* A stack as it is shown, without start-up frames and those of the other layer. */
static inline const ProfileStack *selection_stack(const Selection *selection, uint32_t id)
{
	return shown_stack(selection->shown, selection->profile, id);
}

/* Points `frames` at those shown for location `id`, innermost first. Returns their number. */
static inline uint32_t selection_frames(const Selection *selection, uint32_t id,
                                        const ProfileFrame **frames)
{
	static const ProfileFrame unnamed = { .function = FUNCTION_UNNAMED };
	const ProfileLocation *location = profile_location(selection->profile, id);
	uint32_t count = selection->filter.no_inline ? 1 : MAX(location->frame_count, 1);

	*frames = location->frame_count == 0
	              ? &unnamed
	              : profile_frame(selection->profile,
	                              location->first_frame + location->frame_count - count);
	return count;
}

/* The innermost frame that is shown of a stack. */
static inline const ProfileFrame *selection_leaf(const Selection *selection, uint32_t stack)
{
	const ProfileFrame *frames;

	selection_frames(selection, selection_stack(selection, stack)->location, &frames);
	return frames;
}

/* By stack, its innermost frame in the user's own code, or NULL. Free the array with g_free. */
const ProfileFrame **selection_own_frames(const Selection *selection);

/* By stack, the frame that stands for it in a list: its innermost in the user's own code; else, in
 * a language's view, in a library or else in the runtime; else its innermost. Free the array with
 * g_free. */
const ProfileFrame **selection_sites(const Selection *selection);

/* Sums the nodes by `keys[node]`, each below `key_count`. A sample counts once towards a key's
 * total, however many of its frames have that key. Free with g_free. */
Tally *selection_tally(const Selection *selection, const uint32_t *keys, uint32_t key_count);

/* The same, by function. */
Tally *selection_tally_functions(const Selection *selection);

/* A function's cost in another metric, under the same filter. The first call sums that metric. */
const Tally *selection_other_tally(const Selection *selection, Metric metric, uint32_t function);
