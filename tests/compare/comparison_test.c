/* Seeded simulations of whole comparisons: how often they raise a false alarm, and what they find.
 * `--verbose` prints the rates, and `-m thorough` takes ten times the comparisons. */
#include "compare/comparison.h"

#include <math.h>

#include "table/rows.h"
#include "tests/helpers/random_profile.h"

#define SAMPLE_NS 2e6
#define NOBODY UINT32_MAX
enum { MAIN = 2, HELPER, FIRST_WORKER };

/* main calls each worker, and the n-th takes 1/n of the first one's time. */
typedef struct {
	const char *name;
	uint32_t runs, workers;
	double first_samples;
	double noise, common_noise; /* of each worker; of a whole run */
	bool counts_samples;        /* adds the noise of counting them */
	bool shares_helper;         /* in which the workers spend their time */
	uint32_t slower;            /* the function that is, or NOBODY */
	double factor;
} Scenario;

static double normal(GRand *rand)
{
	return sqrt(-2 * log(1 - g_rand_double(rand))) * cos(2 * G_PI * g_rand_double(rand));
}

static double poisson(GRand *rand, double mean)
{
	int count = -1;

	if (mean > 50)
		return round(mean + sqrt(mean) * normal(rand));
	for (; mean > 0; count++)
		mean += log(1 - g_rand_double(rand));
	return count;
}

static uint32_t call(Profile *profile, uint32_t parent, uint32_t function)
{
	return profile_intern_stack(profile, parent, function - 1);
}

static Profile *program_new(const Scenario *scenario)
{
	Profile *profile = profile_new();
	uint32_t module = profile_add_module(profile, "/app", "01");

	profile->ending = profile_string(profile, "exited with status 0");
	profile_add_thread(profile, profile_add_process(profile, 1, "app", "app"), 1, "app");
	for (uint32_t id = MAIN; id < FIRST_WORKER + scenario->workers; id++) {
		g_autofree char *name = g_strdup_printf("%u", id);
		ProfileFrame frame = {
			profile_intern_function(profile, &(ProfileFunction){ name, module, 0, 0 }), 0, 0
		};
		profile_name_location(profile, profile_intern_location(profile, module, id), &frame, 1);
	}
	return profile;
}

static void simulate_run(Profile *profile, const Scenario *scenario, Side side, GRand *rand)
{
	double pace = 1 + scenario->common_noise * normal(rand);

	g_array_set_size(profile->samples, 0);
	for (uint32_t i = 0; i < scenario->workers; i++) {
		uint32_t stack = call(profile, call(profile, STACK_EMPTY, MAIN), FIRST_WORKER + i);
		bool slower =
		    side == AFTER && (scenario->slower == FIRST_WORKER + i || scenario->slower == HELPER);
		double samples = scenario->first_samples / (i + 1) * pace *
		                 (1 + scenario->noise * normal(rand)) * (slower ? scenario->factor : 1);

		samples = scenario->counts_samples ? poisson(rand, samples) : samples;
		ProfileSample sample = { .cpu_ns = (int64_t)(samples * SAMPLE_NS),
			                     .count = (uint32_t)samples,
			                     .stack = scenario->shares_helper ? call(profile, stack, HELPER)
			                                                      : stack };
		if (samples > 0)
			g_array_append_val(profile->samples, sample);
	}
}

typedef struct {
	double raised;        /* anything at all */
	double found;         /* the slower function, as the first cause */
	double misattributed; /* another function, as a cause */
} Rates;

static void count_outcome(Rates *rates, const Scenario *scenario, const Comparison *comparison)
{
	bool raised = change_is_significant(&comparison->whole), misattributed = false;
	double found = 0, other = 0;

	for (uint32_t id = MAIN; id < comparison->profile->functions->len; id++) {
		const FunctionChange *function = &comparison->functions[id];
		guint64 name = g_ascii_strtoull(profile_function(comparison->profile, id)->name, NULL, 10);

		raised |= change_is_significant(&function->self) || change_is_significant(&function->total);
		misattributed |= function->is_cause && name != scenario->slower;
		found = name == scenario->slower && function->is_cause ? function->effect : found;
		other = name == scenario->slower ? other : MAX(other, fabs(function->effect));
	}
	for (uint32_t at = 0; !raised && at < comparison->sides[AFTER].node_count; at++)
		g_assert_false(change_is_significant(&comparison->paths[at]));
	rates->raised += raised;
	rates->found += found > other;
	rates->misattributed += misattributed;
}

static Rates simulate(const Scenario *scenario, uint32_t trials)
{
	g_autoptr(GRand) rand = g_rand_new_with_seed(g_str_hash(scenario->name));
	g_autoptr(Profile) profile = program_new(scenario);
	Rates rates = { 0 };

	trials *= g_test_thorough() ? 10 : 1;
	for (uint32_t trial = 0; trial < trials; trial++) {
		g_autoptr(RunSet) set = run_set_new(&filter_default, BASIS_RUN);
		for (uint32_t run = 0; run < SIDE_COUNT * scenario->runs; run++) {
			simulate_run(profile, scenario, run % SIDE_COUNT, rand);
			run_set_add(set, run % SIDE_COUNT, profile, "run", 1);
		}
		g_autoptr(Comparison) comparison = comparison_new(set, NULL);
		count_outcome(&rates, scenario, comparison);
	}
	rates = (Rates){ rates.raised / trials, rates.found / trials, rates.misattributed / trials };
	g_test_message("%s: of %u, raised %.1f%%, found %.1f%%, misattributed %.1f%%", scenario->name,
	               trials, 100 * rates.raised, 100 * rates.found, 100 * rates.misattributed);
	return rates;
}

static void test_no_change(void)
{
	static const Scenario scenarios[] = {
		{ "10 runs, 3% noise", 10, 20, 2000, 0.03, .slower = NOBODY },
		{ "10 runs, a drifting machine", 10, 20, 2000, 0.01, 0.1, .slower = NOBODY },
		{ "2 runs, few samples", 2, 60, 40, 0.03, .counts_samples = true, .slower = NOBODY },
		{ "3 runs, few samples", 3, 60, 40, 0.03, .counts_samples = true, .slower = NOBODY },
		{ "5 runs, a shared helper", 5, 20, 200, 0.03, 0.03, true, true, .slower = NOBODY },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(scenarios); i++)
		g_assert_cmpfloat(simulate(&scenarios[i], 400).raised, <=, 0.05);
}

static void test_one_slower_function(void)
{
	static const Scenario scenarios[] = {
		{ "the first of 20", 10, 20, 2000, 0.03, .slower = FIRST_WORKER, .factor = 1.1 },
		{ "the 20th of 100", 10, 100, 2000, 0.03, .slower = FIRST_WORKER + 19, .factor = 1.1 },
		{ "a caller of the helper", 10, 5, 2000, 0.03, .shares_helper = true,
		  .slower = FIRST_WORKER, .factor = 1.1 },
		{ "the helper", 10, 5, 2000, 0.03, .shares_helper = true, .slower = HELPER, .factor = 1.1 },
		{ "the helper, in noise", 10, 8, 1000, 0.03, 0.02, true, true, HELPER, 1.1 },
		{ "30%, on a drifting machine", 10, 4, 500, 0.03, 0.05, true, true, FIRST_WORKER, 1.3 },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(scenarios); i++) {
		Rates rates = simulate(&scenarios[i], 100);
		g_assert_cmpfloat(rates.found, >=, 0.9);
		g_assert_cmpfloat(rates.misattributed, <=, 0.1);
	}
}

/* With recursion, inlining and filters, the means are those of the runs' own reports. */
static void test_means(void)
{
	for (uint32_t seed = 0; seed < 100; seed++) {
		g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
		Filter filter = { .metric = pick(rand, (METRIC_WALL + 1)), .no_inline = pick(rand, 2) };
		g_autoptr(RunSet) set = run_set_new(&filter, BASIS_OPERATION);
		double sums[SIDE_COUNT][2] = { 0 }; /* of the whole, and of all functions' totals */

		for (uint32_t run = 0; run < 6; run++) {
			g_autoptr(Profile) profile = random_profile_new(rand);
			g_autoptr(Selection) selection = selection_new(profile, &filter);
			g_autoptr(Rows) rows = rows_flat(selection);

			run_set_add(set, run % 2, profile, "run", 1 + run);
			sums[run % 2][0] += selection->total.amount / (1 + run) / 3;
			for (uint32_t at = 0; at < rows->array->len; at++)
				sums[run % 2][1] += rows_at(rows, at)->total.amount / (1 + run) / 3;
		}
		g_autoptr(Comparison) comparison = comparison_new(set, NULL);
		for (Side side = 0; side < SIDE_COUNT; side++) {
			double selves = 0, totals = 0;
			for (uint32_t id = 0; id < comparison->profile->functions->len; id++) {
				selves += comparison->functions[id].self.means[side];
				totals += comparison->functions[id].total.means[side];
			}
			g_assert_cmpfloat_with_epsilon(comparison->whole.means[side], sums[side][0], 1e-6);
			g_assert_cmpfloat_with_epsilon(comparison->sides[side].total.amount, sums[side][0],
			                               1e-6);
			g_assert_cmpfloat_with_epsilon(selves, sums[side][0], 1e-6);
			g_assert_cmpfloat_with_epsilon(totals, sums[side][1], 1e-6);
		}
	}
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/comparison/no-change", test_no_change);
	g_test_add_func("/comparison/one-slower-function", test_one_slower_function);
	g_test_add_func("/comparison/means", test_means);
	return g_test_run();
}
