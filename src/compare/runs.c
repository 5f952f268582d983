#include "compare/runs.h"

#include <string.h>

#include "analysis/counts.h"
#include "analysis/figures.h"
#include "analysis/pairs.h"
#include "analysis/summary.h"
#include "profile/heap_figures.h"

CallPaths call_paths_init(void)
{
	return (CallPaths){ g_array_set_size(g_array_new(FALSE, TRUE, sizeof(CallPath)), 1),
		                pair_numbers_new() };
}

void call_paths_clear(CallPaths *paths)
{
	g_array_unref(paths->array);
	g_hash_table_unref(paths->numbers);
}

uint32_t call_paths_intern(CallPaths *paths, uint32_t parent, uint32_t function)
{
	uint32_t id = 1 + pair_number(paths->numbers, parent, function);

	if (id == paths->array->len)
		g_array_append_vals(paths->array, &(CallPath){ parent, function }, 1);
	return id;
}

static void run_clear(void *entry)
{
	ComparedRun *run = entry;

	g_ptr_array_unref(run->warnings);
	g_array_unref(run->leaves);
	g_array_unref(run->counts);
	g_array_unref(run->modules);
}

RunSet *run_set_new(const Filter *filter, Basis basis)
{
	RunSet *set = g_new(RunSet, 1);

	*set = (RunSet){ .filter = *filter,
		             .basis = basis,
		             .runs = g_array_new(FALSE, FALSE, sizeof(ComparedRun)),
		             .paths = call_paths_init(),
		             .profile = profile_new(),
		             .module_sides = g_array_new(FALSE, TRUE, sizeof(Side)),
		             .own = g_array_new(FALSE, TRUE, sizeof(bool)) };
	g_array_set_clear_func(set->runs, run_clear);
	g_array_set_size(set->module_sides, set->profile->modules->len);
	g_array_set_size(set->own, set->profile->functions->len);
	return set;
}

void run_set_free(RunSet *set)
{
	if (!set)
		return;
	g_array_unref(set->runs);
	call_paths_clear(&set->paths);
	profile_free(set->profile);
	g_array_unref(set->module_sides);
	g_array_unref(set->own);
	g_free(set);
}

static uint32_t intern_module(RunSet *set, Side side, const ProfileModule *module)
{
	Key key = { { side, (uintptr_t)profile_string(set->profile, module->build_id),
		          (uintptr_t)profile_string(set->profile, module->path) } };
	uint32_t id = profile_id_for(set->profile, TABLE_MODULES, key);

	if (id == set->profile->modules->len) {
		profile_append(set->profile, TABLE_MODULES, module, 1);
		g_array_append_val(set->module_sides, side);
	}
	return id;
}

static uint32_t intern_function(RunSet *set, const ComparedRun *run, const Profile *profile,
                                uint32_t id)
{
	ProfileFunction function = *profile_function(profile, id);
	/* Each run numbers the versions of a file in its own order. */
	g_autofree char *path = profile_compiled_path(profile_file(profile, function.file)->path);

	function.module = g_array_index(run->modules, uint32_t, function.module);
	function.file = profile_intern_file(set->profile, path);
	return profile_intern_function(set->profile, &function);
}

static void add_leaves(RunSet *set, ComparedRun *run, const Selection *selection)
{
	const Profile *profile = selection->profile;
	const bool *own = selection->ownership->own;
	g_autofree uint32_t *functions = g_new0(uint32_t, profile->functions->len);
	g_autofree uint32_t *paths = g_new0(uint32_t, selection->node_count);

	for (uint32_t at = 1; at < selection->node_count; at++) {
		const StackNode *node = &selection->nodes[at];
		uint32_t recorded = node->frame.function, *function = &functions[recorded];

		if (*function == FUNCTION_UNNAMED) {
			*function = intern_function(set, run, profile, recorded);
			g_array_set_size(set->own, set->profile->functions->len);
			g_array_index(set->own, bool, *function) = own[recorded];
		}
		paths[at] = call_paths_intern(&set->paths, paths[node->parent], *function);
		if (!cost_is_zero(node->self))
			g_array_append_vals(run->leaves, &(Leaf){ paths[at], node->self }, 1);
	}
}

static void add_counts(RunSet *set, ComparedRun *run, const Selection *selection)
{
	const Counts *counts = selection->counts;

	run->lost_counts = counts && !counts_can_follow(&set->filter);
	for (uint32_t at = 0; counts && !run->lost_counts && at < counts->functions->len; at++) {
		const CountedFunction *counted = counts_at(counts, at);
		RunCount count = { .calls = counted->calls,
			               .sampled_ns =
			                   counted->per_call_ns > 0 ? counted->per_call_ns * counted->calls : 0,
			               .timed_calls = counted->measured.calls,
			               .timed_ns = counted->measured.mean_ns * counted->measured.calls };

		if (!counted->done_by_all || counted->partial)
			continue;
		if (counted->function != FUNCTION_UNNAMED)
			count.function = intern_function(set, run, selection->profile, counted->function);
		else if (counted->calls == 0)
			count.name = profile_string(set->profile,
			                            profile_probe(selection->profile, counted->probe)->name);
		g_array_append_val(run->counts, count);
	}
	g_array_set_size(set->own, set->profile->functions->len);
}

/* A recording is known by the microsecond at which it began. */
static bool has_recording(const RunSet *set, Side side, const ProfileCounters *counters)
{
	for (uint32_t i = 0; counters->started_us && i < set->runs->len; i++) {
		const ComparedRun *run = run_at(set, i);
		if (run->side == side && memcmp(&run->counters, counters, sizeof *counters) == 0)
			return true;
	}
	return false;
}

static char *describe_omission(const Profile *profile, Metric metric)
{
	if (!heap_figures_are_partial(profile, metric))
		return NULL;
	if (*profile->uncounted)
		return figures_describe_uncounted(profile);
	return g_strdup(profile->counters.heap_gaps
	                    ? "Some allocations or frees were not seen"
	                    : "Not counted: the garbage collector's blocks, whose frees are not seen");
}

void run_set_add(RunSet *set, Side side, const Profile *profile, const char *name,
                 double operations)
{
	if (has_recording(set, side, &profile->counters)) {
		set->repeated = profile_string(set->profile, name);
		return;
	}
	if (has_recording(set, side == BEFORE ? AFTER : BEFORE, &profile->counters))
		set->on_both_sides = profile_string(set->profile, name);
	g_autoptr(Selection) selection = selection_new(profile, &set->filter);
	g_autoptr(Summary) summary = summary_new(selection, false);
	g_autofree char *omission = describe_omission(profile, set->filter.metric);
	ComparedRun run = { .side = side,
		                .name = profile_string(set->profile, name),
		                .command = profile_string(set->profile, profile->command),
		                .mode = profile_string(set->profile, profile->mode),
		                .ending = profile_string(set->profile, profile->ending),
		                .emptiness = profile_string(set->profile, summary->emptiness),
		                .omission = profile_string(set->profile, omission),
		                .warnings = g_ptr_array_ref(summary->warnings),
		                .counters = profile->counters,
		                .operations = operations,
		                .total = selection->total,
		                .exact = selection->exact,
		                .gc = gc_figures_of(selection),
		                .leaves = g_array_new(FALSE, FALSE, sizeof(Leaf)),
		                .counts = g_array_new(FALSE, FALSE, sizeof(RunCount)),
		                .modules = g_array_new(FALSE, FALSE, sizeof(uint32_t)) };

	for (uint32_t id = 0; id < profile->modules->len; id++) {
		uint32_t module = id ? intern_module(set, side, profile_module(profile, id)) : NO_MODULE;
		g_array_append_val(run.modules, module);
	}
	add_leaves(set, &run, selection);
	add_counts(set, &run, selection);
	g_array_append_val(set->runs, run);
}

double run_scale(const RunSet *set, const ComparedRun *run)
{
	if (set->basis == BASIS_SHARE)
		return 100 / run->total.amount;
	return set->basis == BASIS_OPERATION ? 1 / run->operations : 1 / (double)run_recordings(run);
}
