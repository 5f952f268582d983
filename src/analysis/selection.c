#include "analysis/selection.h"

#include "analysis/mine.h"
#include "profile/contents.h"
#include "profile/pattern.h"

/* What the filter found in a stack. The first three pass from a stack to its children. */
enum { FOCUSED = 1, IGNORED = 2, INCOMPLETE = 4, PASSES = 8 };

bool thread_cost_exists(const ThreadCost *thread)
{
	for (size_t state = 0; state < STATE_COUNT; state++)
		if (!cost_is_zero(thread->states[state]))
			return true;
	return !cost_is_zero(thread->cost);
}

static bool *mark_modules(const Profile *profile, char **patterns)
{
	bool *marks = g_new(bool, profile->modules->len);

	for (uint32_t id = 0; id < profile->modules->len; id++) {
		marks[id] = !patterns;
		for (char **pattern = patterns; pattern && *pattern; pattern++)
			marks[id] |= pattern_matches_module(*pattern, profile_module(profile, id));
	}
	return marks;
}

static bool *mark_threads(const Profile *profile, char **patterns)
{
	bool *marks = g_new(bool, profile->threads->len);

	for (uint32_t id = 0; id < profile->threads->len; id++) {
		const ProfileThread *thread = profile_thread(profile, id);
		marks[id] = !patterns;
		for (char **pattern = patterns; pattern && *pattern; pattern++)
			marks[id] |= pattern_matches_thread(*pattern, thread);
	}
	return marks;
}

static uint8_t *mark_stacks(const Selection *selection)
{
	const Profile *profile = selection->profile;
	g_autofree bool *focused = pattern_mark_functions(selection->filter.focus, profile);
	g_autofree bool *ignored = pattern_mark_functions(selection->filter.ignore, profile);
	bool by_function = selection->filter.focus || selection->filter.ignore;
	uint8_t *marks = g_new(uint8_t, profile->stacks->len);

	marks[STACK_EMPTY] = selection->filter.focus ? 0 : FOCUSED;
	for (uint32_t id = 1; id < profile->stacks->len; id++) {
		const ProfileStack *stack = selection_stack(selection, id);
		const ProfileFrame *frames;
		int mark = marks[stack->parent] & ~PASSES;

		for (uint32_t i = by_function ? selection_frames(selection, stack->location, &frames) : 0;
		     i-- > 0;)
			mark |= (focused[frames[i].function] ? FOCUSED : 0) |
			        (ignored[frames[i].function] ? IGNORED : 0);
		if (stack->parent == STACK_EMPTY && stack->location == LOCATION_INCOMPLETE)
			mark |= INCOMPLETE;
		if ((mark & (FOCUSED | IGNORED)) == FOCUSED &&
		    (!selection->filter.modules ||
		     selection->modules[profile_frame_module(profile, stack->location,
		                                             selection_leaf(selection, id))]))
			mark |= PASSES;
		marks[id] = (uint8_t)mark;
	}
	return marks;
}

bool selection_admits(const Selection *selection, uint32_t thread, uint32_t stack)
{
	return selection->thread_marks[thread] && selection->stack_marks[stack] & PASSES;
}

bool selection_offers(const Selection *selection, Metric metric)
{
	const Filter *filter = &selection->filter;

	return profile_has_metric(selection->profile, metric) &&
	       (metrics[metric].source->has_times || !(filter->from_ns || filter->to_ns));
}

static void charge(Selection *selection, Cost *stacks, const StackAmount *entry)
{
	cost_add(&stacks[shown_stack_id(selection->shown, entry->stack)], entry->cost);
	cost_add(&selection->threads[entry->thread].cost, entry->cost);
	selection->variance += entry->variance;
	if (selection->stack_marks[entry->stack] & INCOMPLETE)
		cost_add(&selection->incomplete, entry->cost);
}

static void sum_amounts(Selection *selection, Cost *stacks)
{
	const GArray *amounts =
	    totals_amounts(selection->totals, selection->profile, selection->filter.metric);

	for (uint32_t i = 0; i < amounts->len; i++) {
		const StackAmount *entry = amounts_at(amounts, i);

		if (selection_admits(selection, entry->thread, entry->stack))
			charge(selection, stacks, entry);
	}
}

/* Returns the cost of each stack as a leaf. */
static Cost *sum_samples(Selection *selection)
{
	const Profile *profile = selection->profile;
	Metric metric = selection->filter.metric;
	Cost *stacks = g_new0(Cost, profile->stacks->len);

	for (uint32_t i = 0; i < selection->totals->sums->len; i++) {
		ProfileSample sample = *totals_at(selection->totals, i);

		if (!selection_admits(selection, sample.thread, sample.stack))
			continue;
		Cost cost = sample_wall_cost(&sample);
		if (sample.is_task) {
			cost_add(&selection->task_waits, cost);
			selection->threads[sample.thread].is_tasks = true;
		} else {
			cost_add(&selection->states[sample.state], cost);
			cost_add(&selection->threads[sample.thread].states[sample.state], cost);
		}
		cost = sample_cost(&sample, metric);
		if (cost_is_zero(cost))
			continue;
		charge(selection, stacks, &(StackAmount){ sample.thread, sample.stack, .cost = cost });
		cost_add(&selection->waits[sample.wait][sample.state], cost);
	}
	sum_amounts(selection, stacks);
	return stacks;
}

/* The nodes that each stack and its descendants need; 0 if they have no cost. */
static uint32_t *measure_subtrees(const Selection *selection, const Cost *stacks)
{
	const Profile *profile = selection->profile;
	uint32_t *sizes = g_new0(uint32_t, profile->stacks->len);
	const ProfileFrame *frames;

	for (uint32_t id = profile->stacks->len - 1; id > 0; id--) {
		if (sizes[id] == 0 && cost_is_zero(stacks[id]))
			continue;
		sizes[id] += selection_frames(selection, selection_stack(selection, id)->location, &frames);
		sizes[selection_stack(selection, id)->parent] += sizes[id];
	}
	sizes[STACK_EMPTY]++;
	return sizes;
}

static void place_nodes(Selection *selection, const Cost *stacks)
{
	const Profile *profile = selection->profile;
	g_autofree uint32_t *sizes = measure_subtrees(selection, stacks);
	/* For each stack, its innermost node and where its next child goes. */
	g_autofree uint32_t *innermost = g_new0(uint32_t, profile->stacks->len);
	g_autofree uint32_t *vacant = g_new0(uint32_t, profile->stacks->len);
	StackNode *nodes = selection->nodes = g_new(StackNode, sizes[STACK_EMPTY]);

	nodes[0] = (StackNode){ .end = sizes[STACK_EMPTY] };
	selection->node_count = sizes[STACK_EMPTY];
	vacant[STACK_EMPTY] = 1;
	for (uint32_t id = 1; id < profile->stacks->len; id++) {
		if (sizes[id] == 0)
			continue;
		const ProfileStack *stack = selection_stack(selection, id);
		const ProfileFrame *frames;
		uint32_t parent = innermost[stack->parent], at = vacant[stack->parent];
		uint32_t end = vacant[stack->parent] += sizes[id];

		for (uint32_t i = selection_frames(selection, stack->location, &frames); i-- > 0;
		     parent = at++)
			nodes[at] = (StackNode){
				.parent = parent, .end = end, .location = stack->location, .frame = frames[i]
			};
		nodes[parent].self = nodes[parent].total = stacks[id];
		innermost[id] = parent;
		vacant[id] = at;
	}
	for (uint32_t at = selection->node_count - 1; at > 0; at--)
		cost_add(&nodes[nodes[at].parent].total, nodes[at].total);
	selection->total = nodes[0].total;
}

Selection *selection_new(const Profile *profile, const Filter *filter)
{
	g_autoptr(Totals) totals = totals_new(profile, filter);

	return selection_of_totals(profile, filter, totals);
}

static Selection *select_stacks(const Profile *profile, const Filter *filter, Totals *totals)
{
	Selection *selection = g_new0(Selection, 1);

	selection->profile = profile;
	selection->filter = *filter;
	selection->totals = g_rc_box_acquire(totals);
	selection->ownership = totals->ownership;
	selection->threads = g_new0(ThreadCost, profile->threads->len);
	selection->waits = g_malloc0_n(profile->waits->len, sizeof *selection->waits);
	selection->modules = mark_modules(profile, filter->modules);
	selection->thread_marks = mark_threads(profile, filter->threads);
	selection->shown = shown_stacks_new(profile, selection->ownership, filter);
	selection->stack_marks = mark_stacks(selection);
	g_autofree Cost *stacks = sum_samples(selection);
	place_nodes(selection, stacks);
	if (filter->mine)
		selection->unowned =
		    mine_reduce(profile, selection->ownership, &selection->nodes, &selection->node_count);
	return selection;
}

static Selection *select_other(const Selection *selection, Metric metric)
{
	Filter filter = selection->filter;

	filter.metric = metric;
	return select_stacks(selection->profile, &filter, selection->totals);
}

Selection *selection_of_totals(const Profile *profile, const Filter *filter, Totals *totals)
{
	Selection *selection = select_stacks(profile, filter, totals);
	g_autoptr(Selection) timed =
	    metrics[filter->metric].source->table == FROM_SAMPLES || profile->probes->len == 0
	        ? NULL
	        : select_other(selection, METRIC_CPU);

	if (selection->total.amount == 0 && filter_has_counted_total(filter))
		selection->total.amount = amounts_exact_total(profile, filter->metric);
	selection->exact = totals->exact[filter->metric];
	selection->other_tallies = g_new0(Tally *, METRIC_COUNT);
	selection->counts = counts_new(profile, selection->ownership, selection->shown, filter,
	                               (timed ? timed : selection)->nodes);
	return selection;
}

void selection_free(Selection *selection)
{
	if (!selection)
		return;
	totals_unref(selection->totals);
	counts_free(selection->counts);
	shown_stacks_free(selection->shown);
	g_free(selection->nodes);
	g_free(selection->threads);
	g_free(selection->waits);
	g_free(selection->modules);
	g_free(selection->thread_marks);
	g_free(selection->stack_marks);
	for (Metric metric = 0; selection->other_tallies && metric < METRIC_COUNT; metric++)
		g_free(selection->other_tallies[metric]);
	g_free(selection->other_tallies);
	g_free(selection);
}

Tally *selection_tally(const Selection *selection, const uint32_t *keys, uint32_t key_count)
{
	Tally *tallies = g_new0(Tally, key_count);
	g_autofree uint32_t *counted_until = g_new0(uint32_t, key_count);

	for (uint32_t at = 1; at < selection->node_count; at++) {
		const StackNode *node = &selection->nodes[at];
		Tally *tally = &tallies[keys[at]];

		cost_add(&tally->self, node->self);
		if (at >= counted_until[keys[at]]) {
			cost_add(&tally->total, node->total);
			tally->node = at;
			counted_until[keys[at]] = node->end;
		}
	}
	return tallies;
}

Tally *selection_tally_functions(const Selection *selection)
{
	g_autofree uint32_t *keys = g_new(uint32_t, selection->node_count);

	for (uint32_t at = 0; at < selection->node_count; at++)
		keys[at] = selection->nodes[at].frame.function;
	return selection_tally(selection, keys, selection->profile->functions->len);
}

const Tally *selection_other_tally(const Selection *selection, Metric metric, uint32_t function)
{
	if (!selection->other_tallies[metric]) {
		g_autoptr(Selection) other = select_other(selection, metric);
		selection->other_tallies[metric] = selection_tally_functions(other);
	}
	return &selection->other_tallies[metric][function];
}

/* By stack, its innermost frame whose origin comes no later than `last`, or NULL. */
static const ProfileFrame **find_nearest(const Selection *selection, Origin last)
{
	const Profile *profile = selection->profile;
	const Origin *origins = selection->ownership->origins;
	const ProfileFrame **nearest = g_new0(const ProfileFrame *, profile->stacks->len);

	for (uint32_t id = 1; id < profile->stacks->len; id++) {
		const ProfileStack *stack = selection_stack(selection, id);
		const ProfileFrame *frames;

		nearest[id] = nearest[stack->parent];
		for (uint32_t i = selection_frames(selection, stack->location, &frames); i-- > 0;)
			nearest[id] = origins[frames[i].function] <= last ? &frames[i] : nearest[id];
	}
	return nearest;
}

const ProfileFrame **selection_own_frames(const Selection *selection)
{
	return find_nearest(selection, ORIGIN_OWN);
}

const ProfileFrame **selection_sites(const Selection *selection)
{
	static const Origin fallbacks[] = { ORIGIN_LIBRARY, ORIGIN_RUNTIME };
	const ProfileFrame **sites = find_nearest(selection, ORIGIN_OWN);
	uint32_t count = selection->profile->stacks->len;

	for (size_t i = 0; selection_shows_language(selection) && i < G_N_ELEMENTS(fallbacks); i++) {
		g_autofree const ProfileFrame **further = find_nearest(selection, fallbacks[i]);

		for (uint32_t id = 0; id < count; id++)
			sites[id] = sites[id] ?: further[id];
	}
	for (uint32_t id = 0; id < count; id++)
		sites[id] = sites[id] ?: selection_leaf(selection, id);
	return sites;
}
