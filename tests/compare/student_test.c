/* The t distribution against published tables, and the tests that are built on it. */
#include "compare/student.h"

#include <math.h>

#include "compare/change.h"

/* Critical values as printed in tables of the t distribution, to three decimals. */
static void test_table(void)
{
	static const double tails[] = { 0.2, 0.1, 0.05, 0.02, 0.01, 0.001 };
	static const double rows[][7] = {
		{ 1, 3.078, 6.314, 12.706, 31.821, 63.657, 636.619 },
		{ 2, 1.886, 2.920, 4.303, 6.965, 9.925, 31.599 },
		{ 3, 1.638, 2.353, 3.182, 4.541, 5.841, 12.924 },
		{ 4, 1.533, 2.132, 2.776, 3.747, 4.604, 8.610 },
		{ 5, 1.476, 2.015, 2.571, 3.365, 4.032, 6.869 },
		{ 9, 1.383, 1.833, 2.262, 2.821, 3.250, 4.781 },
		{ 10, 1.372, 1.812, 2.228, 2.764, 3.169, 4.587 },
		{ 18, 1.330, 1.734, 2.101, 2.552, 2.878, 3.922 },
		{ 30, 1.310, 1.697, 2.042, 2.457, 2.750, 3.646 },
		{ 60, 1.296, 1.671, 2.000, 2.390, 2.660, 3.460 },
		{ 120, 1.289, 1.658, 1.980, 2.358, 2.617, 3.373 },
		{ 1e6, 1.282, 1.645, 1.960, 2.326, 2.576, 3.291 },
	};

	for (size_t row = 0; row < G_N_ELEMENTS(rows); row++) {
		for (size_t i = 0; i < G_N_ELEMENTS(tails); i++) {
			double freedom = rows[row][0], printed = rows[row][1 + i];
			g_assert_cmpfloat_with_epsilon(student_bound(tails[i], freedom), printed, 0.0005);
			g_assert_cmpfloat(student_tails(printed - 0.0005, freedom), >, tails[i]);
			g_assert_cmpfloat(student_tails(printed + 0.0005, freedom), <, tails[i]);
		}
	}
}

/* One and two degrees of freedom have closed forms. */
static void test_far_tails(void)
{
	g_autoptr(GRand) rand = g_rand_new_with_seed(1);

	g_assert_cmpfloat(student_tails(0, 3), ==, 1);
	g_assert_cmpfloat(student_tails(1e300, 3), ==, 0);
	for (int i = 0; i < 1000; i++) {
		double t = exp(g_rand_double_range(rand, -5, 15)), root = sqrt(2 + t * t);
		double freedom = exp(g_rand_double_range(rand, 0, 9)),
		       tails = exp(-20 * g_rand_double(rand));

		g_assert_cmpfloat_with_epsilon(student_tails(t, 1) / (2 * atan(1 / t) / G_PI), 1, 1e-10);
		g_assert_cmpfloat_with_epsilon(student_tails(-t, 2) * root * (root + t) / 2, 1, 1e-10);
		g_assert_cmpfloat_with_epsilon(
		    student_tails(student_bound(tails, freedom), freedom) / tails, 1, 1e-8);
	}
}

static Moments moments_of(const double *values, size_t count)
{
	Moments moments = { 0 };

	for (size_t i = 0; i < count; i++)
		moments_add(&moments, values[i]);
	return moments;
}

/* The expected values are SciPy's, from ttest_ind(equal_var=False). */
static void test_welch(void)
{
	static const double before[] = { 10.1, 9.8, 10.4, 10.0, 9.7 };
	static const double after[] = { 10.9, 12.3, 10.2, 11.8, 11.1, 10.4, 12.0 };
	Moments sides[] = { moments_of(before, 5), moments_of(after, 7) };
	Change change = change_test(sides, (double[]){ 0, 0 });

	g_assert_cmpfloat_with_epsilon(change.p_value, 0.0057658960, 1e-9);
	g_assert_cmpfloat_with_epsilon(change.margin, 0.7642717, 1e-6);
	sides[BEFORE] = moments_of(before, 1);
	g_assert_true(isnan(change_test(sides, (double[]){ 0, 0 }).p_value));
}

static void test_holm(void)
{
	Change chief = { { 2, 1 }, .p_value = 0.02 };
	Change others[] = { { { 1, 2 }, .p_value = 0.001 },
		                { { 1, 2 }, .p_value = 0.03 },
		                { { 1, 2 }, .p_value = 0.031 } };
	g_autoptr(GArray) tests = g_array_new(FALSE, FALSE, sizeof(WeightedTest));

	for (size_t i = 0; i < G_N_ELEMENTS(others); i++)
		tests_add(tests, &others[i], 1);
	tests_add(tests, &chief, 3);
	tests_correct(tests);
	g_assert_cmpfloat_with_epsilon(others[0].p_adjusted, 0.001 * 6, 1e-12);
	g_assert_cmpfloat_with_epsilon(chief.p_adjusted, 0.02 * 5 / 3, 1e-12);
	g_assert_cmpfloat_with_epsilon(others[1].p_adjusted, 0.03 * 2, 1e-12);
	g_assert_cmpfloat_with_epsilon(others[2].p_adjusted, 0.03 * 2, 1e-12);
	g_assert_cmpint(others[0].verdict, ==, VERDICT_SLOWER);
	g_assert_cmpint(chief.verdict, ==, VERDICT_FASTER);
	g_assert_cmpint(others[1].verdict, ==, VERDICT_NOISE);
}

/* Tables of sample sizes give 17 a side for one standard deviation, and 64 for half of one. */
static void test_runs_needed(void)
{
	const Moments sides[] = { { 5, 0, 4 }, { 5, 0, 4 } };

	g_assert_cmpuint(power_runs_needed(sides, (double[]){ 0, 0 }, 0.05, 1), ==, 17);
	g_assert_cmpuint(power_runs_needed(sides, (double[]){ 0, 0 }, 0.05, 0.5), ==, 64);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/student/table", test_table);
	g_test_add_func("/student/far-tails", test_far_tails);
	g_test_add_func("/student/welch", test_welch);
	g_test_add_func("/student/holm", test_holm);
	g_test_add_func("/student/runs-needed", test_runs_needed);
	return g_test_run();
}
