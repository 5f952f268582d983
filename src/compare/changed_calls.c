#include "compare/changed_calls.h"

#include <math.h>

#include "text/text.h"

typedef struct {
	uint32_t runs, last_run; /* that counted it; from 1 */
	double scaled_calls, calls, sampled_ns, timed_calls, timed_ns;
} Sum;

/* For the probes that were never called, which a run knows only by name. */
static GHashTable *index_names(const Profile *profile)
{
	GHashTable *ids = g_hash_table_new(g_str_hash, g_str_equal);

	for (uint32_t id = 0; id < profile->functions->len; id++)
		g_hash_table_insert(ids, (void *)(uintptr_t)profile_function(profile, id)->name,
		                    GUINT_TO_POINTER(id));
	return ids;
}

static void add_count(Sum *sum, const RunCount *count, uint32_t run, double scale)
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
	g_autofree Sum *sums = g_new0(Sum, comparison->profile->functions->len);

	for (uint32_t index = 0; index < set->runs->len; index++) {
		const Run *run = run_at(set, index);
		double scale = 1 / (set->basis == BASIS_OPERATION ? run->operations : run_recordings(run));

		for (uint32_t i = 0; run->side == side && i < run->counts->len; i++) {
			const RunCount *count = &g_array_index(run->counts, RunCount, i);
			uint32_t id = count->name ? GPOINTER_TO_UINT(g_hash_table_lookup(by_name, count->name))
			                          : functions[count->function];
			if (id != FUNCTION_UNNAMED)
				add_count(&sums[id], count, index, scale);
		}
	}
	for (uint32_t id = 0; id < comparison->profile->functions->len; id++) {
		const Sum *sum = &sums[id];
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

/* Whether a side has counted it, and it was ever called. */
static bool calls_change_exists(const CallsChange *calls)
{
	return calls->calls[BEFORE] > 0 || calls->calls[AFTER] > 0;
}

static double calls_moved(const CallsChange *calls)
{
	double moved = fabs(calls->calls[AFTER] - calls->calls[BEFORE]);

	return isnan(moved) ? -1 : moved;
}

static int by_calls_moved(const void *left, const void *right, void *functions)
{
	const Row *a = left, *b = right;
	const FunctionChange *changes = functions;
	double first = calls_moved(&changes[a->function].calls),
	       second = calls_moved(&changes[b->function].calls);

	if (first == second) {
		first = fabs(change_difference(a->change));
		second = fabs(change_difference(b->change));
	}
	return (first < second) - (first > second);
}

Rows *rows_changed_calls(const Comparison *comparison)
{
	Rows *rows = rows_new();

	for (uint32_t id = 0; id < comparison->profile->functions->len; id++) {
		Row row = row_of_function(comparison->profile, id, (Cost){ 0 }, (Cost){ 0 });

		row.change = &comparison->functions[id].total;
		g_array_append_vals(rows->array, &row,
		                    calls_change_exists(&comparison->functions[id].calls));
	}
	g_array_sort_with_data(rows->array, by_calls_moved, comparison->functions);
	return rows;
}

const char *changed_calls_title(const Comparison *comparison)
{
	return comparison->basis == BASIS_OPERATION
	           ? "Counted calls in an operation, before and after; not tested for noise"
	           : "Counted calls in a run, before and after; not tested for noise";
}

/* A measured time is never held against a sampled one. */
static bool is_measured(const CallsChange *calls)
{
	return !isnan(calls->mean_ns[BEFORE]) && !isnan(calls->mean_ns[AFTER]);
}

double changed_calls_number(const CallsChange *calls, ColumnId column)
{
	bool of_calls = column < COLUMN_EACH_BEFORE;
	const double *sides = of_calls             ? calls->calls
	                      : is_measured(calls) ? calls->mean_ns
	                                           : calls->per_call_ns;
	ColumnId first = of_calls ? COLUMN_CALLS_BEFORE : COLUMN_EACH_BEFORE;

	if (column - first < SIDE_COUNT)
		return sides[column - first];
	return sides[BEFORE] > 0 ? 100 * (sides[AFTER] / sides[BEFORE] - 1) : NAN;
}

char *changed_calls_format(const CallsChange *calls, ColumnId column)
{
	if (column == COLUMN_EACH_SOURCE) {
		bool sampled = calls->per_call_ns[BEFORE] > 0 || calls->per_call_ns[AFTER] > 0;
		return g_strdup(is_measured(calls) ? "measured" : sampled ? "sampled" : "");
	}
	double number = changed_calls_number(calls, column);

	if (isnan(number))
		return g_strdup("");
	if (column == COLUMN_CALLS_CHANGE || column == COLUMN_EACH_CHANGE)
		return number == 0 ? g_strdup("same") : g_strdup_printf("%+.1f%%", number);
	if (column >= COLUMN_EACH_BEFORE)
		return text_time(number);
	return number < 100 ? g_strdup_printf("%.3g", number) : text_count(number);
}
