/* Every stack's cost is first charged to its innermost function that changed. The charge then moves
 * outwards wherever that function changed under some of its callers and not under others. */
#include "compare/blame.h"

#include <math.h>
#include <stdlib.h>

/* A change is followed into a caller that carries this much of it. */
#define MOST (2.0 / 3)
/* Less than this part of a change counts as none. */
#define LITTLE (1.0 / 3)
/* Callers with less of a function's cost than this cannot vouch for it. */
#define LEAST_WITNESS 0.05
#define WITNESS_P 0.1
/* Of the largest effect. */
#define LEAST_SUSPECT 0.1
enum { STEPS_MAX = 64 };

/* A node with self cost. */
typedef struct {
	uint32_t node;
	uint32_t cursor; /* the node above it that has been reached, or 0 */
	uint32_t key;    /* 1 + the function there, or 0 */
	uint32_t owner;  /* likewise, for the function that is charged */
	uint32_t first_cost, cost_count;
} Charge;

typedef struct {
	Charge *first;
	size_t count;
	uint32_t key; /* that they had when they were split */
	double means[SIDE_COUNT];
	bool passed_on;
} Parcel;

typedef struct {
	Comparison *comparison;
	const Evidence *evidence;
	const StackNode *nodes;
	RunCost *costs;  /* by node */
	uint32_t *above; /* by node: the nearest of another function whose total changed, or 0 */
} Blamer;

static double difference(const Parcel *parcel)
{
	return parcel->means[AFTER] - parcel->means[BEFORE];
}

static double size(const Parcel *parcel)
{
	return parcel->means[AFTER] + parcel->means[BEFORE];
}

/* From -1 to 1, so that what is new has one too. */
static double growth(const Parcel *parcel)
{
	return size(parcel) > 0 ? difference(parcel) / size(parcel) : 0;
}

static double self_on(const Blamer *blamer, const Charge *charge, Side side)
{
	return blamer->comparison->sides[side].nodes[charge->node].self.amount;
}

static void move_to(const Blamer *blamer, Charge *charge, uint32_t node)
{
	charge->cursor = node;
	charge->key = node ? 1 + blamer->nodes[node].frame.function : 0;
}

static int by_key(const void *left, const void *right)
{
	const Charge *a = left, *b = right;

	return (a->key > b->key) - (a->key < b->key);
}

/* Sorts the charges, and returns a Parcel for each key. */
static GArray *split(const Blamer *blamer, Charge *first, size_t count)
{
	GArray *parcels = g_array_new(FALSE, FALSE, sizeof(Parcel));

	qsort(first, count, sizeof *first, by_key);
	for (Charge *charge = first; charge < first + count; charge++) {
		if (charge == first || charge->key != charge[-1].key)
			g_array_append_vals(parcels, &(Parcel){ .first = charge, .key = charge->key }, 1);
		Parcel *parcel = &g_array_index(parcels, Parcel, parcels->len - 1);
		parcel->count++;
		for (Side side = 0; side < SIDE_COUNT; side++)
			parcel->means[side] += self_on(blamer, charge, side);
	}
	return parcels;
}

static void add_by_run(const Blamer *blamer, const Parcel *parcel, double *sums)
{
	for (const Charge *charge = parcel->first; charge < parcel->first + parcel->count; charge++)
		for (uint32_t i = charge->first_cost; i < charge->first_cost + charge->cost_count; i++)
			sums[blamer->costs[i].run] += blamer->costs[i].cost;
}

/* Whether some callers saw no such change as `top` did. Testing their share of the function's
 * cost cancels the noise that a whole run has in common. */
static bool is_confined(const Blamer *blamer, const GArray *callers, const Parcel *top)
{
	const RunSet *set = blamer->evidence->set;
	g_autofree double *sums = g_new0(double, 2 * (size_t)set->runs->len);
	double *by_run[2] = { sums, sums + set->runs->len };
	Parcel parts[2] = { 0 }; /* those that stood still, and those that moved with `top` */
	Moments shares[SIDE_COUNT] = { 0 };

	for (uint32_t i = 0; i < callers->len; i++) {
		const Parcel *caller = &g_array_index(callers, Parcel, i);
		bool moved = growth(caller) / growth(top) >= 0.5;
		add_by_run(blamer, caller, by_run[moved]);
		for (Side side = 0; side < SIDE_COUNT; side++)
			parts[moved].means[side] += caller->means[side];
	}
	if (size(&parts[0]) < LEAST_WITNESS * size(&parts[1]) ||
	    growth(&parts[0]) / growth(&parts[1]) >= LITTLE)
		return false;
	for (uint32_t run = 0; run < set->runs->len; run++)
		if (by_run[0][run] + by_run[1][run] > 0)
			moments_add(&shares[run_at(set, run)->side],
			            by_run[0][run] / (by_run[0][run] + by_run[1][run]));
	return change_test(shares, (double[]){ 1e-6, 1e-6 }).p_value < WITNESS_P;
}

static void charge_to_key(const Parcel *parcel)
{
	for (Charge *charge = parcel->first; charge < parcel->first + parcel->count; charge++)
		charge->owner = parcel->key;
}

static bool has_changed(const FunctionChange *function)
{
	return change_is_significant(&function->self) || change_is_significant(&function->total);
}

/* Whether a caller that brings most of a change is a likelier cause than the present owner: it is
 * the user's code and not a library, or it has changed for sure and the shared owner may not. */
static bool is_likelier(const Blamer *blamer, const Parcel *caller, bool is_shared)
{
	const FunctionChange *owner = &blamer->comparison->functions[caller->first->owner - 1];
	const FunctionChange *other = &blamer->comparison->functions[caller->key - 1];

	return (!owner->is_own && other->is_own) ||
	       (is_shared && !has_changed(owner) && has_changed(other));
}

/* All of the parcel has one owner, and cursors in one function. Returns whether the change turned
 * out to be confined to some callers, which then have all of the charge. */
static bool follow(const Blamer *blamer, const Parcel *parcel, int steps)
{
	if (!parcel->key || steps == STEPS_MAX || difference(parcel) == 0)
		return false;
	for (Charge *charge = parcel->first; charge < parcel->first + parcel->count; charge++)
		move_to(blamer, charge, blamer->above[charge->cursor]);
	g_autoptr(GArray) callers = split(blamer, parcel->first, parcel->count);
	Parcel *first = &g_array_index(callers, Parcel, 0), *end = first + callers->len, *top = first;
	bool found = false;

	for (Parcel *caller = first; caller < end; caller++)
		top = fabs(difference(caller)) > fabs(difference(top)) ? caller : top;
	bool confined = top->key && callers->len > 1 && is_confined(blamer, callers, top);
	for (Parcel *caller = first; caller < end; caller++) {
		double part = difference(caller) / difference(parcel);

		if (confined ||
		    (caller->key && part >= MOST && is_likelier(blamer, caller, callers->len > 1)))
			charge_to_key(caller);
		caller->passed_on = (confined || part >= LITTLE) && follow(blamer, caller, steps + 1);
		found |= caller->passed_on;
	}
	for (Parcel *caller = first; found && !confined && caller < end; caller++)
		if (!caller->passed_on)
			charge_to_key(caller);
	return confined || found;
}

/* The function whose own code has most of the parcel's difference, or else `otherwise`. */
static uint32_t find_where(const Blamer *blamer, const Parcel *parcel, uint32_t otherwise)
{
	for (Charge *charge = parcel->first; charge < parcel->first + parcel->count; charge++)
		move_to(blamer, charge, charge->node);
	g_autoptr(GArray) leaves = split(blamer, parcel->first, parcel->count);

	for (uint32_t i = 0; i < leaves->len; i++)
		if (difference(&g_array_index(leaves, Parcel, i)) / difference(parcel) >= MOST)
			return g_array_index(leaves, Parcel, i).key - 1;
	return otherwise;
}

/* A function is a cause if what it is charged with changed, and is a fair part of its change. */
static void judge(const Blamer *blamer, const Parcel *parcel)
{
	const RunSet *set = blamer->evidence->set;
	FunctionChange *function = &blamer->comparison->functions[parcel->key - 1];
	const Change *changes[] = { &function->self, &function->total };
	g_autofree double *by_run = g_new0(double, set->runs->len);
	Moments sides[SIDE_COUNT] = { 0 };
	bool explains = false;

	add_by_run(blamer, parcel, by_run);
	for (uint32_t run = 0; run < set->runs->len; run++)
		moments_add(&sides[run_at(set, run)->side], by_run[run]);
	for (size_t i = 0; i < G_N_ELEMENTS(changes); i++)
		explains |= (change_is_significant(changes[i]) || !has_changed(function)) &&
		            difference(parcel) / change_difference(changes[i]) >= LITTLE;
	if (!explains || !(change_test(sides, blamer->evidence->grains).p_value < FALSE_ALARM_RATE))
		return;
	function->is_cause = has_changed(function);
	function->effect = difference(parcel);
	function->where = find_where(blamer, parcel, parcel->key - 1);
}

/* By node: the nearest above it of another function that `marks` has, or 0. */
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

/* By function: whether its total changed. One that misses only the correction counts if it has half
 * of a caller's significant change, or else too few runs would put the blame on main. */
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

static GArray *list_charges(const Blamer *blamer, const bool *marks, uint32_t cost_count)
{
	GArray *charges = g_array_new(FALSE, FALSE, sizeof(Charge));

	for (uint32_t i = 0; i < cost_count; i++) {
		uint32_t node = blamer->costs[i].node;
		uint32_t function = blamer->nodes[node].frame.function;

		if (i == 0 || node != blamer->costs[i - 1].node) {
			Charge charge = { .node = node, .first_cost = i };
			bool changed = marks[function] || has_changed(&blamer->comparison->functions[function]);
			move_to(blamer, &charge, changed ? node : blamer->above[node]);
			charge.owner = charge.key;
			g_array_append_val(charges, charge);
		}
		g_array_index(charges, Charge, charges->len - 1).cost_count++;
	}
	return charges;
}

/* A guess at a trifle would outrank the large and certain changes. */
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

void blame_functions(Comparison *comparison, const Evidence *evidence)
{
	if (evidence->costs->len == 0)
		return;
	g_array_sort(evidence->costs, by_node);
	g_autofree bool *marks = mark_changed(comparison);
	g_autofree uint32_t *above = find_above(&comparison->sides[AFTER], marks);
	Blamer blamer = { comparison, evidence, comparison->sides[AFTER].nodes,
		              &g_array_index(evidence->costs, RunCost, 0), above };
	g_autoptr(GArray) list = list_charges(&blamer, marks, evidence->costs->len);
	Charge *charges = &g_array_index(list, Charge, 0);
	g_autoptr(GArray) first = split(&blamer, charges, list->len);

	for (uint32_t i = 0; i < first->len; i++)
		follow(&blamer, &g_array_index(first, Parcel, i), 0);
	for (uint32_t i = 0; i < list->len; i++)
		charges[i].key = charges[i].owner;
	g_autoptr(GArray) last = split(&blamer, charges, list->len);
	for (uint32_t i = 0; i < last->len; i++)
		if (g_array_index(last, Parcel, i).key)
			judge(&blamer, &g_array_index(last, Parcel, i));
	drop_small_suspects(comparison);
}
