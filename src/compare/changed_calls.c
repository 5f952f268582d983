#include "compare/changed_calls.h"

#include <math.h>

typedef struct {
	uint32_t runs, last_run; /* that counted the function; the latter is 1 + its index */
	double scaled_calls, calls, sampled_ns, timed_calls, timed_ns;
} CallsSum;

/* For the probes that were never called, which a run knows only by name. */
static GHashTable *index_names(const Profile *profile)
{
	GHashTable *ids = g_hash_table_new(g_str_hash, g_str_equal);

	for (uint32_t id = 0; id < profile->functions->len; id++)
		g_hash_table_insert(ids, (void *)(uintptr_t)profile_function(profile, id)->name,
		                    GUINT_TO_POINTER(id));
	return ids;
}

static void add_count(CallsSum *sum, const RunCount *count, uint32_t run, double scale)
{
	sum->runs += sum->last_run != run + 1;
	sum->last_run = run + 1;
	sum->scaled_calls += count->calls * scale;
	sum->calls += count->calls;
	sum->sampled_ns += count->sampled_ns;
	sum->timed_calls += count->timed_calls;
	sum->timed_ns += count->timed_ns;
}

static void find_side(Comparison *comparison, const RunSet *set, const uint32_t *functions,
                      Side side)
{
	g_autoptr(GHashTable) by_name = index_names(comparison->profile);
	g_autofree CallsSum *sums = g_new0(CallsSum, comparison->profile->functions->len);

	for (uint32_t index = 0; index < set->runs->len; index++) {
		const ComparedRun *run = run_at(set, index);
		double scale =
		    1 / (set->basis == BASIS_OPERATION ? run->operations : (double)run_recordings(run));

		for (uint32_t i = 0; run->side == side && i < run->counts->len; i++) {
			const RunCount *count = &g_array_index(run->counts, RunCount, i);
			uint32_t id = count->name ? GPOINTER_TO_UINT(g_hash_table_lookup(by_name, count->name))
			                          : functions[count->function];
			if (id != FUNCTION_UNNAMED)
				add_count(&sums[id], count, index, scale);
		}
	}
	for (uint32_t id = 0; id < comparison->profile->functions->len; id++) {
		const CallsSum *sum = &sums[id];
		CallsChange *change = &comparison->functions[id].calls;
		bool whole = sum->runs == comparison->runs[side];

		change->calls[side] = whole ? sum->scaled_calls / sum->runs : NAN;
		change->per_call_ns[side] =
		    whole && sum->sampled_ns > 0 ? sum->sampled_ns / sum->calls : NAN;
		change->mean_ns[side] =
		    whole && sum->timed_calls > 0 ? sum->timed_ns / sum->timed_calls : NAN;
		comparison->has_calls |= whole;
	}
}

void changed_calls_find(Comparison *comparison, const RunSet *set, const uint32_t *functions)
{
	bool lost = false;

	for (Side side = 0; side < SIDE_COUNT; side++)
		find_side(comparison, set, functions, side);
	for (uint32_t index = 0; index < set->runs->len; index++)
		lost |= run_at(set, index)->lost_counts;
	if (lost)
		g_ptr_array_add(comparison->notes,
		                g_strdup("Counted calls cannot follow the filters, and are left out."));
}
