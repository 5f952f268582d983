/* Whatever the estimates of a random profile are, what is shown adds up to its exact totals. */
#include <math.h>

#include "analysis/figures.h"
#include "analysis/lanes.h"
#include "profile/contents.h"
#include "profile/merge/merge.h"
#include "table/memory.h"
#include "tests/helpers/random_profile.h"

enum { SEEDS = 40, SLICES = 7, INPUTS = 3 };

static Profile *tracked_profile_new(uint32_t seed)
{
	g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
	Profile *profile = random_profile_new(rand);

	profile->counters.alloc_interval = seed % 2;
	profile->counters.finished = true;
	profile->counters.started_us = seed;
	for (int i = 0; i < 3; i++)
		random_profile_grow_tracks(profile, rand);
	return profile;
}

static double total_of(const Profile *profile, Filter filter)
{
	g_autoptr(Selection) selection = selection_new(profile, &filter);

	return selection->total.amount;
}

static void test_whole_numbers_add_up(void)
{
	for (uint32_t seed = 0; seed < SEEDS; seed++) {
		g_autoptr(Profile) profile = tracked_profile_new(seed);

		for (Metric metric = 0; metric < METRIC_COUNT; metric++) {
			if (!metrics[metric].source->has_counted_total)
				continue;
			Filter filter = { .metric = metric, .mine = seed % 3 == 0 };
			g_autoptr(Selection) selection = selection_new(profile, &filter);
			g_autoptr(Rows) rows = rows_flat(selection);
			double sum = 0;

			for (uint32_t at = 0; at < rows->array->len; at++) {
				double self = rows_at(rows, at)->self.amount;
				g_assert_true(self >= 0 && self == round(self));
				sum += self;
			}
			g_assert_cmpfloat(sum, ==, amounts_exact_total(profile, metric));
			g_assert_cmpint(selection->exact, ==, seed % 2 == 0);
		}
	}
}

static void test_rows_add_up_to_their_stacks(void)
{
	for (uint32_t seed = 0; seed < SEEDS; seed++) {
		g_autoptr(Profile) profile = tracked_profile_new(seed);
		Filter filter = { .metric = METRIC_ALLOCS, .from_ns = (int64_t)seed * 100 };
		g_autoptr(GArray) sums = amounts_sum(profile, &filter);
		g_autoptr(GArray) rows = amounts_list(profile, &filter);

		for (uint32_t at = 0; at < sums->len; at++) {
			const StackAmount *sum = amounts_at(sums, at);
			double left = sum->cost.amount;

			for (uint32_t i = 0; i < rows->len; i++)
				if (amounts_at(rows, i)->thread == sum->thread &&
				    amounts_at(rows, i)->stack == sum->stack)
					left -= amounts_at(rows, i)->cost.amount;
			g_assert_cmpfloat(left, ==, 0);
		}
	}
}

static void test_parts_of_time_add_up(void)
{
	for (uint32_t seed = 0; seed < SEEDS; seed++) {
		g_autoptr(Profile) profile = tracked_profile_new(seed);
		g_autoptr(Selection) selection =
		    selection_new(profile, &(Filter){ .metric = METRIC_ALLOC_BYTES });
		g_autoptr(Rows) rates = memory_slice(selection, 0, profile->counters.duration_ns, SLICES);
		g_autofree Slice **lanes = g_new(Slice *, profile->threads->len);
		Slice all_threads[SLICES] = { 0 };
		double whole = selection->total.amount, in_lanes = 0, by_rate = 0, resident = 0;
		int64_t cut_ns = profile->counters.duration_ns / 3;

		for (uint32_t id = 0; id < profile->threads->len; id++)
			lanes[id] = all_threads;
		lanes_fill(selection, slicing_of(selection, SLICES), lanes);
		for (uint32_t i = 0; i < SLICES; i++) {
			const Row *row = rows_at(rates, i);

			in_lanes += all_threads[i].amount;
			by_rate += row->series[SERIES_BYTE_RATE] * row->total.amount / 1e9;
			resident = fmax(resident, row->series[SERIES_RESIDENT]);
		}
		g_assert_cmpfloat(in_lanes, ==, whole);
		g_assert_cmpfloat_with_epsilon(by_rate, whole, 1e-3);
		g_assert_cmpfloat(resident, ==, (double)figures_peak_resident(profile));
		g_assert_cmpfloat_with_epsilon(
		    total_of(profile, (Filter){ METRIC_ALLOC_BYTES, .to_ns = cut_ns }) +
		        total_of(profile, (Filter){ METRIC_ALLOC_BYTES, .from_ns = cut_ns }),
		    whole, 1.5);
	}
}

static void test_merge_keeps_what_all_have(void)
{
	for (uint32_t seed = 0; seed < SEEDS; seed++) {
		g_autoptr(Merge) merge = merge_new();
		double totals[METRIC_COUNT] = { 0 };
		bool lacking[METRIC_COUNT] = { false };

		for (uint32_t i = 0; i < INPUTS; i++) {
			g_autoptr(Profile) input = tracked_profile_new(seed * INPUTS + i);

			if (seed % 4 == i)
				input->counters.tracks &= ~(TRACKS_FREES | TRACKS_EVENTS);
			for (Metric metric = 0; metric < METRIC_COUNT; metric++) {
				lacking[metric] |= !profile_has_metric(input, metric);
				totals[metric] += total_of(input, (Filter){ .metric = metric });
			}
			g_assert_true(merge_add(merge, input, "input", NULL));
		}
		const Profile *sum = merge_result(merge);

		for (Metric metric = 0; metric < METRIC_COUNT; metric++) {
			g_assert_cmpint(profile_has_metric(sum, metric), !=, lacking[metric]);
			g_assert_cmpfloat(total_of(sum, (Filter){ .metric = metric }), ==,
			                  lacking[metric] ? 0 : totals[metric]);
		}
	}
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/metrics/whole-numbers-add-up", test_whole_numbers_add_up);
	g_test_add_func("/metrics/rows-add-up-to-their-stacks", test_rows_add_up_to_their_stacks);
	g_test_add_func("/metrics/parts-of-time-add-up", test_parts_of_time_add_up);
	g_test_add_func("/metrics/merge-keeps-what-all-have", test_merge_keeps_what_all_have);
	return g_test_run();
}
