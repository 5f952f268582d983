/* Every stack's cost is first charged to its innermost function that changed, its owner. The charge
 * moves out to the callers if that function changed under some of them and not under others, as a
 * shared helper does. A function is a cause if what it ends up owning has changed. */
#include "compare/causes.h"

#include <math.h>
#include <stdlib.h>

/* A change is followed into a caller that carries this much of it. */
#define MOST (2.0 / 3)
/* Less than this part of a change counts as none. */
#define LITTLE (1.0 / 3)
/* Callers that saw no change are a control group, if they have this much of the others' cost and
 * their share of the function changed with a p-value under CONTROL_P. */
#define LEAST_CONTROL 0.05
#define CONTROL_P 0.1
/* A suspect needs this part of the largest effect. */
#define LEAST_SUSPECT 0.1
enum { STEPS_MAX = 64 };

/* A stack node with self cost, and how far the search has got among its callers. */
typedef struct {
	uint32_t node;
	uint32_t cursor; /* the node itself or the caller that has been reached; 0 past the top */
	uint32_t key;    /* 1 + the function to group by, or 0 */
	uint32_t owner;  /* likewise, for the function that is charged */
	uint32_t first_cost, cost_count; /* its RunCosts */
} LeafCost;

/* Leaves that have one key. */
typedef struct {
	LeafCost *first;
	size_t count;
	uint32_t key; /* as it was when the group was made */
	double means[SIDE_COUNT];
	bool passed_on; /* the charge has moved on to this function's callers */
} LeafGroup;

typedef struct {
	Comparison *comparison;
	const RunSet *set;
	const double *resolutions;
	const StackNode *nodes;
	RunCost *costs;  /* by node */
	uint32_t *above; /* by node: the nearest caller that is another function and changed, or 0 */
} CauseSearch;

static double difference(const LeafGroup *group)
{
	return group->means[AFTER] - group->means[BEFORE];
}

static double size(const LeafGroup *group)
{
	return group->means[AFTER] + group->means[BEFORE];
}

/* The relative change, from -1 to 1, which unlike a ratio exists for a new function too. */
static double growth(const LeafGroup *group)
{
	return size(group) > 0 ? difference(group) / size(group) : 0;
}

static double self_on(const CauseSearch *search, const LeafCost *leaf, Side side)
{
	return search->comparison->sides[side].nodes[leaf->node].self.amount;
}

static void move_to(const CauseSearch *search, LeafCost *leaf, uint32_t node)
{
	leaf->cursor = node;
	leaf->key = node ? 1 + search->nodes[node].frame.function : 0;
}

static int by_key(const void *left, const void *right)
{
	const LeafCost *a = left, *b = right;

	return (a->key > b->key) - (a->key < b->key);
}

/* Sorts the leaves, and returns a LeafGroup for each key. */
static GArray *split(const CauseSearch *search, LeafCost *first, size_t count)
{
	GArray *groups = g_array_new(FALSE, FALSE, sizeof(LeafGroup));

	qsort(first, count, sizeof *first, by_key);
	for (LeafCost *leaf = first; leaf < first + count; leaf++) {
		if (leaf == first || leaf->key != leaf[-1].key)
			g_array_append_vals(groups, &(LeafGroup){ .first = leaf, .key = leaf->key }, 1);
		LeafGroup *group = &g_array_index(groups, LeafGroup, groups->len - 1);
		group->count++;
		for (Side side = 0; side < SIDE_COUNT; side++)
			group->means[side] += self_on(search, leaf, side);
	}
	return groups;
}

static void add_by_run(const CauseSearch *search, const LeafGroup *group, double *sums)
{
	for (const LeafCost *leaf = group->first; leaf < group->first + group->count; leaf++)
		for (uint32_t i = leaf->first_cost; i < leaf->first_cost + leaf->cost_count; i++)
			sums[search->costs[i].run] += search->costs[i].cost;
}

/* Whether some callers saw no such change as `top` did. Testing their share of the function's
 * cost cancels the noise that a whole run has in common. */
static bool is_confined(const CauseSearch *search, const GArray *callers, const LeafGroup *top)
{
	const RunSet *set = search->set;
	g_autofree double *sums = g_new0(double, 2 * (size_t)set->runs->len);
	double *by_run[2] = { sums, sums + set->runs->len };
	LeafGroup parts[2] = { 0 }; /* the callers that stood still, and those that moved with `top` */
	Moments shares[SIDE_COUNT] = { 0 };

	for (uint32_t i = 0; i < callers->len; i++) {
		const LeafGroup *caller = &g_array_index(callers, LeafGroup, i);
		bool moved = growth(caller) / growth(top) >= 0.5;
		add_by_run(search, caller, by_run[moved]);
		for (Side side = 0; side < SIDE_COUNT; side++)
			parts[moved].means[side] += caller->means[side];
	}
	if (size(&parts[0]) < LEAST_CONTROL * size(&parts[1]) ||
	    growth(&parts[0]) / growth(&parts[1]) >= LITTLE)
		return false;
	for (uint32_t run = 0; run < set->runs->len; run++)
		if (by_run[0][run] + by_run[1][run] > 0)
			moments_add(&shares[run_at(set, run)->side],
			            by_run[0][run] / (by_run[0][run] + by_run[1][run]));
	return change_test(shares, (double[]){ 1e-6, 1e-6 }).p_value < CONTROL_P;
}

static void charge_to_key(const LeafGroup *group)
{
	for (LeafCost *leaf = group->first; leaf < group->first + group->count; leaf++)
		leaf->owner = group->key;
}

static bool has_changed(const FunctionChange *function)
{
	return change_is_significant(&function->self) || change_is_significant(&function->total);
}

/* Whether a caller that brings most of a change is a likelier cause than the present owner: if only
 * the caller is the user's own code, or if the owner has other callers too and only the caller's
 * change is significant. */
static bool is_likelier(const CauseSearch *search, const LeafGroup *caller, bool is_shared)
{
	const FunctionChange *owner = &search->comparison->functions[caller->first->owner - 1];
	const FunctionChange *other = &search->comparison->functions[caller->key - 1];

	return (!owner->is_own && other->is_own) ||
	       (is_shared && !has_changed(owner) && has_changed(other));
}

/* Follows a group's change out to its callers. The leaves have one owner, and cursors in one
 * function. Returns whether the change is confined to some callers; the callers then own them all.
 */
static bool follow(const CauseSearch *search, const LeafGroup *group, int steps)
{
	if (!group->key || steps == STEPS_MAX || difference(group) == 0)
		return false;
	for (LeafCost *leaf = group->first; leaf < group->first + group->count; leaf++)
		move_to(search, leaf, search->above[leaf->cursor]);
	g_autoptr(GArray) callers = split(search, group->first, group->count);
	LeafGroup *first = &g_array_index(callers, LeafGroup, 0), *end = first + callers->len,
	          *top = first;
	bool found = false;

	for (LeafGroup *caller = first; caller < end; caller++)
		top = fabs(difference(caller)) > fabs(difference(top)) ? caller : top;
	bool confined = top->key && callers->len > 1 && is_confined(search, callers, top);
	for (LeafGroup *caller = first; caller < end; caller++) {
		double part = difference(caller) / difference(group);

		if (confined ||
		    (caller->key && part >= MOST && is_likelier(search, caller, callers->len > 1)))
			charge_to_key(caller);
		caller->passed_on = (confined || part >= LITTLE) && follow(search, caller, steps + 1);
		found |= caller->passed_on;
	}
	for (LeafGroup *caller = first; found && !confined && caller < end; caller++)
		if (!caller->passed_on)
			charge_to_key(caller);
	return confined || found;
}

/* The function whose own code has most of the group's difference, or else `otherwise`. */
static uint32_t find_spent_in(const CauseSearch *search, const LeafGroup *group, uint32_t otherwise)
{
	for (LeafCost *leaf = group->first; leaf < group->first + group->count; leaf++)
		move_to(search, leaf, leaf->node);
	g_autoptr(GArray) innermost = split(search, group->first, group->count);

	for (uint32_t i = 0; i < innermost->len; i++)
		if (difference(&g_array_index(innermost, LeafGroup, i)) / difference(group) >= MOST)
			return g_array_index(innermost, LeafGroup, i).key - 1;
	return otherwise;
}

/* A function is a cause if the cost that it owns changed, by a third or more of its own change. */
static void test_owner(const CauseSearch *search, const LeafGroup *group)
{
	const RunSet *set = search->set;
	FunctionChange *function = &search->comparison->functions[group->key - 1];
	const Change *changes[] = { &function->self, &function->total };
	g_autofree double *by_run = g_new0(double, set->runs->len);
	Moments sides[SIDE_COUNT] = { 0 };
	bool explains = false;

	add_by_run(search, group, by_run);
	for (uint32_t run = 0; run < set->runs->len; run++)
		moments_add(&sides[run_at(set, run)->side], by_run[run]);
	for (size_t i = 0; i < G_N_ELEMENTS(changes); i++)
		explains |= (change_is_significant(changes[i]) || !has_changed(function)) &&
		            difference(group) / change_difference(changes[i]) >= LITTLE;
	if (!explains || !(change_test(sides, search->resolutions).p_value < FALSE_ALARM_RATE))
		return;
	function->is_cause = has_changed(function);
	function->effect = difference(group);
	function->spent_in = find_spent_in(search, group, group->key - 1);
}

/* By node: the nearest caller that is another function and is in `marks`, or 0. */
static uint32_t *find_above(const Selection *tree, const bool *marks)
{
	uint32_t *above = g_new0(uint32_t, tree->node_count);

	for (uint32_t at = 1; at < tree->node_count; at++) {
		uint32_t parent = tree->nodes[at].parent;

		above[at] = parent && marks[tree->nodes[parent].frame.function] ? parent : above[parent];
		if (above[at] && tree->nodes[above[at]].frame.function == tree->nodes[at].frame.function)
			above[at] = above[above[at]];
	}
	return above;
}

/* By function: whether its total changed. A change that is significant only before Holm's
 * correction counts too, if it is half of a caller's significant change. Otherwise, with few runs,
 * main would be named as the cause. */
static bool *mark_changed(const Comparison *comparison)
{
	const Selection *tree = &comparison->sides[AFTER];
	uint32_t count = comparison->profile->functions->len;
	bool *marks = g_new(bool, count);

	for (uint32_t id = 0; id < count; id++)
		marks[id] = change_is_significant(&comparison->functions[id].total);
	g_autofree uint32_t *above = find_above(tree, marks);
	for (uint32_t id = 0; id < count; id++) {
		const FunctionChange *function = &comparison->functions[id];
		uint32_t caller = above[function->node];

		marks[id] |= caller && function->total.p_value < FALSE_ALARM_RATE &&
		             change_difference(&comparison->paths[function->node]) /
		                     change_difference(&comparison->paths[caller]) >=
		                 0.5;
	}
	return marks;
}

static int by_node(const void *left, const void *right)
{
	const RunCost *a = left, *b = right;

	return (a->node > b->node) - (a->node < b->node);
}

static GArray *list_leaves(const CauseSearch *search, const bool *marks, uint32_t cost_count)
{
	GArray *leaves = g_array_new(FALSE, FALSE, sizeof(LeafCost));

	for (uint32_t i = 0; i < cost_count; i++) {
		uint32_t node = search->costs[i].node;
		uint32_t function = search->nodes[node].frame.function;

		if (i == 0 || node != search->costs[i - 1].node) {
			LeafCost leaf = { .node = node, .first_cost = i };
			bool changed = marks[function] || has_changed(&search->comparison->functions[function]);
			move_to(search, &leaf, changed ? node : search->above[node]);
			leaf.owner = leaf.key;
			g_array_append_val(leaves, leaf);
		}
		g_array_index(leaves, LeafCost, leaves->len - 1).cost_count++;
	}
	return leaves;
}

/* Suspects are listed with the causes, so a small one would outrank large and certain changes. */
static void drop_small_suspects(Comparison *comparison)
{
	FunctionChange *first = comparison->functions;
	FunctionChange *end = first + comparison->profile->functions->len;
	double largest = 0;

	for (const FunctionChange *function = first; function < end; function++)
		largest = fmax(largest, fabs(function->effect));
	for (FunctionChange *function = first; function < end; function++)
		if (!function->is_cause && fabs(function->effect) < LEAST_SUSPECT * largest)
			function->effect = 0;
}

void causes_find(Comparison *comparison, const RunSet *set, GArray *costs,
                 const double resolutions[SIDE_COUNT])
{
	if (costs->len == 0)
		return;
	g_array_sort(costs, by_node);
	g_autofree bool *marks = mark_changed(comparison);
	g_autofree uint32_t *above = find_above(&comparison->sides[AFTER], marks);
	CauseSearch search = { comparison,
		                   set,
		                   resolutions,
		                   comparison->sides[AFTER].nodes,
		                   &g_array_index(costs, RunCost, 0),
		                   above };
	g_autoptr(GArray) list = list_leaves(&search, marks, costs->len);
	LeafCost *leaves = &g_array_index(list, LeafCost, 0);
	g_autoptr(GArray) first = split(&search, leaves, list->len);

	for (uint32_t i = 0; i < first->len; i++)
		follow(&search, &g_array_index(first, LeafGroup, i), 0);
	for (uint32_t i = 0; i < list->len; i++)
		leaves[i].key = leaves[i].owner;
	g_autoptr(GArray) last = split(&search, leaves, list->len);
	for (uint32_t i = 0; i < last->len; i++)
		if (g_array_index(last, LeafGroup, i).key)
			test_owner(&search, &g_array_index(last, LeafGroup, i));
	drop_small_suspects(comparison);
}
