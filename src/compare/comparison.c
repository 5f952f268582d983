#include "compare/comparison.h"

#include <math.h>
#include <string.h>

#include "compare/causes.h"
#include "compare/caveats.h"
#include "compare/changed_calls.h"
#include "compare/matching.h"
#include "text/text.h"

/* In all runs together. Fewer samples are too coarse for a t-test, and each needless test makes the
 * correction of the others stricter. */
enum { SAMPLES_TO_TEST = 20 };
/* A function is new or vanished if chance would put all its samples on one side less often than
 * this. It is low, since a program has hundreds of functions with a few samples each. */
#define ABSENCE_P 0.001

/* The mean and variance of one cost over the runs. */
typedef struct {
	Moments sides[SIDE_COUNT];
	int64_t samples[SIDE_COUNT];
} CostStats;

typedef struct {
	double resolutions[SIDE_COUNT]; /* what a sample weighs; if counted, one byte, block or event */
	bool is_counted;
} Precision;

typedef struct {
	Comparison *comparison;
	const RunSet *set;
	uint32_t *nodes; /* by call path of the set: its stack node */
	GArray *costs;   /* of RunCost */
	CostStats whole, elapsed, *selves, *totals, *paths;
	Precision of_rows, of_whole;
} ComparisonBuilder;

static void builder_clear(ComparisonBuilder *builder)
{
	g_free(builder->nodes);
	g_array_unref(builder->costs);
	g_free(builder->selves);
	g_free(builder->totals);
	g_free(builder->paths);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ComparisonBuilder, builder_clear)

/* Lays the paths out in preorder. Returns the node of each path. */
static uint32_t *place_nodes(Comparison *comparison, const CallPaths *paths)
{
	Profile *profile = comparison->profile;
	uint32_t count = paths->array->len, *places = g_new0(uint32_t, count);
	g_autofree uint32_t *below = g_new0(uint32_t, count), *vacant = g_new(uint32_t, count);
	StackNode *nodes = g_new(StackNode, count);

	for (uint32_t id = count - 1; id > 0; id--)
		below[call_path_at(paths, id)->parent] += 1 + below[id];
	nodes[0] = (StackNode){ .end = count };
	vacant[0] = 1;
	for (uint32_t id = 1; id < count; id++) {
		const CallPath *path = call_path_at(paths, id);
		const ProfileFunction *function = profile_function(profile, path->function);
		ProfileFrame frame = { path->function, function->file, function->line };
		uint32_t location = profile_intern_location(profile, function->module, 1 + path->function);

		if (profile_location(profile, location)->frame_count == 0)
			profile_name_location(profile, location, &frame, 1);
		places[id] = vacant[path->parent];
		vacant[id] = places[id] + 1;
		vacant[path->parent] += 1 + below[id];
		nodes[places[id]] = (StackNode){ .parent = places[path->parent],
			                             .end = vacant[path->parent],
			                             .location = location,
			                             .frame = frame };
	}
	for (Side side = 0; side < SIDE_COUNT; side++)
		comparison->sides[side] =
		    (Selection){ .profile = profile,
			             .filter = comparison->filter,
			             .nodes = side == BEFORE ? nodes : g_memdup2(nodes, count * sizeof *nodes),
			             .node_count = count };
	return places;
}

static void build_tree(ComparisonBuilder *builder)
{
	const RunSet *set = builder->set;
	Profile *profile = builder->comparison->profile;
	g_autofree uint32_t *functions = matching_find(set, profile);
	g_auto(CallPaths) paths = call_paths_init();
	uint32_t *ids = builder->nodes = g_new0(uint32_t, set->paths.array->len);

	FunctionChange *changes = builder->comparison->functions =
	    g_new0(FunctionChange, profile->functions->len);
	for (uint32_t id = 0; id < set->own->len; id++)
		changes[functions[id]].is_own |= g_array_index(set->own, bool, id);
	changed_calls_find(builder->comparison, set, functions);
	for (uint32_t id = 1; id < set->paths.array->len; id++) {
		const CallPath *path = call_path_at(&set->paths, id);
		uint32_t parent = ids[path->parent], function = functions[path->function];
		bool continues = call_path_at(&paths, parent)->function == function &&
		                 strcmp(profile_function(profile, function)->name, UNNAMED_CODE) == 0;

		ids[id] = continues ? parent : call_paths_intern(&paths, parent, function);
	}
	g_autofree uint32_t *places = place_nodes(builder->comparison, &paths);
	for (uint32_t id = 0; id < set->paths.array->len; id++)
		ids[id] = places[ids[id]];
}

static void stats_add(CostStats *stats, Side side, Cost cost)
{
	moments_add(&stats->sides[side], cost.amount);
	stats->samples[side] += cost.samples;
}

/* Gives `tree` the costs of one run. */
static void load_run_costs(ComparisonBuilder *builder, uint32_t index, const Selection *tree)
{
	const ComparedRun *run = run_at(builder->set, index);
	double scale = run_scale(builder->set, run);
	StackNode *nodes = tree->nodes;

	for (uint32_t at = 0; at < tree->node_count; at++)
		nodes[at].self = nodes[at].total = (Cost){ 0 };
	for (uint32_t i = 0; i < run->leaves->len; i++) {
		const Leaf *leaf = &g_array_index(run->leaves, Leaf, i);
		RunCost cost = { builder->nodes[leaf->path], index, leaf->self.amount * scale };

		cost_add(&nodes[cost.node].self, (Cost){ cost.cost, leaf->self.samples });
		g_array_append_val(builder->costs, cost);
	}
	for (uint32_t at = tree->node_count - 1; at > 0; at--) {
		cost_add(&nodes[at].total, nodes[at].self);
		cost_add(&nodes[nodes[at].parent].total, nodes[at].total);
	}
}

static void add_run(ComparisonBuilder *builder, uint32_t index, const Selection *tree)
{
	Comparison *comparison = builder->comparison;
	const ComparedRun *run = run_at(builder->set, index);
	uint32_t function_count = comparison->profile->functions->len;
	Selection *means = &comparison->sides[run->side];
	double runs = comparison->runs[run->side];

	load_run_costs(builder, index, tree);
	g_autofree Tally *tallies = selection_tally_functions(tree);
	for (uint32_t id = 0; id < function_count; id++) {
		stats_add(&builder->selves[id], run->side, tallies[id].self);
		stats_add(&builder->totals[id], run->side, tallies[id].total);
	}
	for (uint32_t at = 0; at < tree->node_count; at++) {
		const StackNode *node = &tree->nodes[at];
		stats_add(&builder->paths[at], run->side, node->total);
		cost_add(&means->nodes[at].self, (Cost){ node->self.amount / runs, node->self.samples });
		cost_add(&means->nodes[at].total, (Cost){ node->total.amount / runs, node->total.samples });
	}
	means->total = means->nodes[0].total;
	/* Allocations are counted even in a run that sampled none. */
	stats_add(&builder->whole, run->side,
	          tree->nodes[0].total.samples
	              ? tree->nodes[0].total
	              : (Cost){ .amount = run->total.amount * run_scale(builder->set, run) });
	stats_add(&builder->elapsed, run->side,
	          (Cost){ (double)run->counters.duration_ns / (double)run_recordings(run),
	                  run->counters.ticks });
}

static void add_runs(ComparisonBuilder *builder)
{
	Comparison *comparison = builder->comparison;
	Selection tree = comparison->sides[BEFORE];
	g_autofree StackNode *nodes = g_memdup2(tree.nodes, tree.node_count * sizeof *nodes);

	tree.nodes = nodes;
	builder->selves = g_new0(CostStats, comparison->profile->functions->len);
	builder->totals = g_new0(CostStats, comparison->profile->functions->len);
	builder->paths = g_new0(CostStats, tree.node_count);
	for (uint32_t index = 0; index < builder->set->runs->len; index++)
		add_run(builder, index, &tree);
}

/* A side without samples has the other's resolution. */
static Precision sampled_precision(const CostStats *stats)
{
	Precision precision = { 0 };

	for (Side side = 0; side < SIDE_COUNT; side++) {
		Side source = stats->samples[side] ? side : SIDE_COUNT - 1 - side;
		const Moments *moments = &stats->sides[source];
		precision.resolutions[side] =
		    moments->mean * moments->count / (double)MAX(stats->samples[source], 1);
	}
	return precision;
}

/* The runs of a deterministic program agree exactly, and the resolution is then the only noise. */
static Precision counted_precision(const RunSet *set)
{
	Precision precision = { .is_counted = true };

	for (const ComparedRun *run = run_at(set, 0), *end = run + set->runs->len; run < end; run++)
		precision.resolutions[run->side] =
		    fmax(precision.resolutions[run->side], run_scale(set, run));
	return precision;
}

static void find_precision(ComparisonBuilder *builder)
{
	Comparison *comparison = builder->comparison;
	const RunSet *set = builder->set;

	comparison->exact = true;
	for (uint32_t i = 0; i < set->runs->len; i++)
		comparison->exact &= run_at(set, i)->exact;
	builder->of_rows =
	    comparison->exact ? counted_precision(set) : sampled_precision(&builder->whole);
	builder->of_whole =
	    filter_has_counted_total(&set->filter) ? counted_precision(set) : builder->of_rows;
}

static Change test(const CostStats *stats, Precision precision)
{
	int64_t samples = stats->samples[BEFORE] + stats->samples[AFTER];

	return samples < (precision.is_counted ? 1 : SAMPLES_TO_TEST)
	           ? change_untested(stats->sides)
	           : change_test(stats->sides, precision.resolutions);
}

/* A counted whole is tested even without samples: that it stayed at 0 is a finding. */
static Change test_whole(const ComparisonBuilder *builder)
{
	if (builder->comparison->basis == BASIS_SHARE)
		return change_untested(builder->whole.sides);
	return builder->of_whole.is_counted
	           ? change_test(builder->whole.sides, builder->of_whole.resolutions)
	           : test(&builder->whole, builder->of_whole);
}

static Presence find_presence(const Comparison *comparison, const CostStats *stats)
{
	for (Side side = 0; side < SIDE_COUNT; side++) {
		double part =
		    (double)comparison->runs[side] / (comparison->runs[BEFORE] + comparison->runs[AFTER]);
		bool is_steady =
		    comparison->exact && stats->sides[side].mean > 0 && stats->sides[side].squares == 0;

		if (stats->sides[SIDE_COUNT - 1 - side].mean == 0 &&
		    (is_steady || pow(part, (double)stats->samples[side]) < ABSENCE_P))
			return side == AFTER ? PRESENT_NEW : PRESENT_VANISHED;
	}
	return PRESENT_IN_BOTH;
}

static void test_functions(ComparisonBuilder *builder)
{
	Comparison *comparison = builder->comparison;
	g_autoptr(GArray) tests = g_array_new(FALSE, FALSE, sizeof(WeightedTest));
	g_autofree char *filters = filter_describe_samples(&comparison->filter);

	if (comparison->basis != BASIS_RUN || *filters || !caveats_runs_are_whole(builder->set))
		builder->elapsed = (CostStats){ 0 };
	comparison->elapsed = test(&builder->elapsed, sampled_precision(&builder->elapsed));
	comparison->whole = test_whole(builder);
	for (uint32_t id = 0; id < comparison->profile->functions->len; id++) {
		FunctionChange *function = &comparison->functions[id];

		function->self = test(&builder->selves[id], builder->of_rows);
		function->total = test(&builder->totals[id], builder->of_rows);
		function->presence = find_presence(comparison, &builder->totals[id]);
		function->samples =
		    builder->totals[id].samples[BEFORE] + builder->totals[id].samples[AFTER];
		tests_add(tests, &function->self, 1);
		tests_add(tests, &function->total, 1);
	}
	/* Half of the weight is for the whole, a tenth for the elapsed time, the rest for functions. */
	double rest = MAX(tests->len, 1);
	tests_add(tests, &comparison->elapsed, rest / 4);
	tests_add(tests, &comparison->whole, rest + rest / 4);
	tests_correct(tests);
	comparison->tests = tests->len;
}

/* Paths are outside Holm's correction. A path only shows where its function's change is, and so is
 * significant only if the function is. */
static void test_paths(const ComparisonBuilder *builder)
{
	Comparison *comparison = builder->comparison;
	const Selection *tree = &comparison->sides[AFTER];

	comparison->paths = g_new(Change, tree->node_count);
	comparison->paths[0] = comparison->whole;
	for (uint32_t at = 1; at < tree->node_count; at++) {
		FunctionChange *owner = &comparison->functions[tree->nodes[at].frame.function];
		const Change *function = &owner->total;
		Change *path = &comparison->paths[at];

		*path = test(&builder->paths[at], builder->of_rows);
		if (!owner->node || fabs(change_difference(path)) >
		                        fabs(change_difference(&comparison->paths[owner->node])))
			owner->node = at;
		if (isnan(path->p_value))
			continue;
		bool agrees = change_difference(path) * change_difference(function) > 0;
		path->p_adjusted = MAX(path->p_value, agrees ? function->p_adjusted : 1);
		path->verdict = path->p_adjusted < FALSE_ALARM_RATE ? function->verdict : VERDICT_NOISE;
	}
}

/* The statistical power for the whole program, or under --share for the hottest function. */
static void find_power(const ComparisonBuilder *builder)
{
	Comparison *comparison = builder->comparison;
	const CostStats *stats = &builder->whole;
	const Change *change = &comparison->whole;
	const double *resolutions = builder->of_whole.resolutions;
	double level = FALSE_ALARM_RATE / 2;

	if (comparison->basis == BASIS_SHARE) {
		uint32_t top = 0;
		for (uint32_t id = 0; id < comparison->profile->functions->len; id++)
			if (builder->selves[id].sides[BEFORE].mean > builder->selves[top].sides[BEFORE].mean)
				top = id;
		stats = &builder->selves[top];
		resolutions = builder->of_rows.resolutions;
		change = &comparison->functions[top].self;
		level = FALSE_ALARM_RATE / MAX(comparison->tests, 1);
	}
	comparison->visible_pct = NAN;
	if (isnan(change->p_value) || change->means[BEFORE] == 0)
		return;
	double percent = change->means[BEFORE] / 100;
	comparison->visible_pct = power_least_difference(stats->sides, resolutions, level) / percent;
	comparison->runs_needed =
	    power_runs_needed(stats->sides, resolutions, level, SMALL_CHANGE_PCT * percent);
}

/* Commands are interned, and so are compared as pointers. */
static void describe_side(Comparison *comparison, const RunSet *set, Side side)
{
	const char *first = NULL;
	bool differ = false;

	for (const ComparedRun *run = run_at(set, 0), *end = run + set->runs->len; run < end; run++) {
		if (run->side != side)
			continue;
		first = first ? first : run->command;
		differ |= run->command != first;
		comparison->runs[side]++;
	}
	g_autofree char *command = g_strconcat(first ? first : "", differ ? " (and others)" : "", NULL);
	comparison->commands[side] = text_printable(command);
}

static void sum_gc(Comparison *comparison, const RunSet *set)
{
	const ComparedRun *first = run_at(set, 0), *end = first + set->runs->len;

	for (const ComparedRun *run = first; run < end; run++)
		if (!run->counters.has_gc)
			return;
	for (const ComparedRun *run = first; run < end; run++) {
		gc_figures_add(&comparison->gc[run->side], &run->gc);
		comparison->gc_recordings[run->side] += (double)run_recordings(run);
	}
}

Comparison *comparison_new(const RunSet *set, GError **error)
{
	if (!caveats_check(set, error))
		return NULL;
	Comparison *comparison = g_new(Comparison, 1);
	g_auto(ComparisonBuilder)
	    builder = { comparison, set, .costs = g_array_new(FALSE, FALSE, sizeof(RunCost)) };

	*comparison = (Comparison){ .profile = profile_new(),
		                        .filter = set->filter,
		                        .basis = set->basis,
		                        .notes = g_ptr_array_new_with_free_func(g_free) };
	for (Side side = 0; side < SIDE_COUNT; side++)
		describe_side(comparison, set, side);
	sum_gc(comparison, set);
	build_tree(&builder);
	add_runs(&builder);
	find_precision(&builder);
	test_functions(&builder);
	test_paths(&builder);
	causes_find(comparison, set, builder.costs, builder.of_rows.resolutions);
	find_power(&builder);
	caveats_note(comparison, set);
	return comparison;
}

void comparison_free(Comparison *comparison)
{
	if (!comparison)
		return;
	for (Side side = 0; side < SIDE_COUNT; side++) {
		g_free(comparison->commands[side]);
		g_free(comparison->sides[side].nodes);
	}
	profile_free(comparison->profile);
	g_free(comparison->functions);
	g_free(comparison->paths);
	g_ptr_array_unref(comparison->notes);
	g_free(comparison);
}

bool comparison_regresses(const Comparison *comparison, double percent)
{
	const Change *whole = &comparison->whole;
	double limit = whole->means[BEFORE] * percent / 100, slower = 0;

	if (comparison->basis != BASIS_SHARE && change_difference(whole) <= limit)
		return false;
	for (uint32_t id = 0; id < comparison->profile->functions->len; id++)
		if (comparison->functions[id].is_cause)
			slower += MAX(comparison->functions[id].effect, 0);
	return whole->verdict == VERDICT_SLOWER || slower > limit;
}
