#include "compare/change.h"

#include <math.h>

#include "compare/student.h"

void moments_add(Moments *moments, double value)
{
	double distance = value - moments->mean;

	moments->mean += distance / ++moments->count;
	moments->squares += distance * (value - moments->mean);
}

/* The standard error of the difference of two means. */
typedef struct {
	double error, freedom;
} Spread;

/* By Welch and Satterthwaite. Unless `runs` is 0, as if each side had so many. */
static Spread find_spread(const Moments sides[SIDE_COUNT], const double resolutions[SIDE_COUNT],
                          double runs)
{
	double variance = 0, uncertainty = 0;

	for (Side side = 0; side < SIDE_COUNT; side++) {
		double count = runs > 0 ? runs : sides[side].count;
		/* A stretch of time is rounded to samples at both ends, each with a variance of 1/12. */
		double least = resolutions[side] * resolutions[side] / 6;
		double of_mean = MAX(sides[side].squares / (sides[side].count - 1), least) / count;

		variance += of_mean;
		uncertainty += of_mean * of_mean / (count - 1);
	}
	return (Spread){ sqrt(variance), variance * variance / uncertainty };
}

Change change_untested(const Moments sides[SIDE_COUNT])
{
	return (Change){ { sides[BEFORE].mean, sides[AFTER].mean }, NAN, NAN, NAN, VERDICT_NONE };
}

Change change_test(const Moments sides[SIDE_COUNT], const double resolutions[SIDE_COUNT])
{
	Change change = change_untested(sides);

	if (sides[BEFORE].count < 2 || sides[AFTER].count < 2)
		return change;
	Spread spread = find_spread(sides, resolutions, 0);
	if (!isfinite(spread.freedom))
		return change;
	change.margin = student_bound(FALSE_ALARM_RATE, spread.freedom) * spread.error;
	change.p_value = student_tails(change_difference(&change) / spread.error, spread.freedom);
	return change;
}

static double least_difference(Spread spread, double level)
{
	const double misses = 0.2;

	return spread.error *
	       (student_bound(level, spread.freedom) + student_bound(2 * misses, spread.freedom));
}

double power_least_difference(const Moments sides[SIDE_COUNT], const double resolutions[SIDE_COUNT],
                              double level)
{
	return least_difference(find_spread(sides, resolutions, 0), level);
}

uint32_t power_runs_needed(const Moments sides[SIDE_COUNT], const double resolutions[SIDE_COUNT],
                           double level, double difference)
{
	uint32_t too_few = 1, enough = 1 << 20;

	while (enough - too_few > 1) {
		uint32_t runs = too_few + (enough - too_few) / 2;
		if (least_difference(find_spread(sides, resolutions, runs), level) <= difference)
			enough = runs;
		else
			too_few = runs;
	}
	return enough;
}

static int by_evidence(const void *left, const void *right)
{
	const WeightedTest *a = left, *b = right;
	double first = a->change->p_value / a->weight, second = b->change->p_value / b->weight;

	return (first > second) - (first < second);
}

void tests_add(GArray *tests, Change *change, double weight)
{
	if (!isnan(change->p_value))
		g_array_append_vals(tests, &(WeightedTest){ change, weight }, 1);
}

void tests_correct(GArray *tests)
{
	double weight_left = 0, adjusted = 0;

	for (uint32_t i = 0; i < tests->len; i++)
		weight_left += g_array_index(tests, WeightedTest, i).weight;
	g_array_sort(tests, by_evidence);
	for (uint32_t i = 0; i < tests->len; i++) {
		const WeightedTest *test = &g_array_index(tests, WeightedTest, i);
		Change *change = test->change;

		adjusted = CLAMP(change->p_value * (weight_left / test->weight), adjusted, 1);
		weight_left -= test->weight;
		change->p_adjusted = adjusted;
		change->verdict = adjusted >= FALSE_ALARM_RATE    ? VERDICT_NOISE
		                  : change_difference(change) > 0 ? VERDICT_SLOWER
		                                                  : VERDICT_FASTER;
	}
}

double change_percent(const Change *change, int margins)
{
	double difference = change_difference(change) + (margins ? margins * change->margin : 0);

	if (change->means[BEFORE] == 0 || isnan(difference))
		return NAN;
	return MAX(100 * difference / change->means[BEFORE], -100);
}

const char *verdict_name(Verdict verdict, Metric metric)
{
	const UnitInfo *unit = metric_unit(metric);
	const char *const names[] = { "", "within noise", unit->worse, unit->better };

	return names[verdict];
}

static int decimals(double percent)
{
	return fabs(percent) < 999.95;
}

char *change_format_percent(const Change *change)
{
	double percent = change_percent(change, 0);

	if (isnan(percent))
		return g_strdup(change->means[AFTER] > 0 ? "new" : "");
	return g_strdup_printf("%+.*f%%", decimals(percent), percent);
}

char *change_format_p(double p)
{
	if (isnan(p))
		return g_strdup("");
	/* Rounded down, so that no significant value reads as 0.050. */
	return p < 0.001 ? g_strdup("<0.001") : g_strdup_printf("%.3f", floor(p * 1000) / 1000);
}

char *change_format_interval(const Change *change)
{
	double low = change_percent(change, -1), high = change_percent(change, 1);

	if (isnan(low))
		return g_strdup("");
	return g_strdup_printf("%+.*f to %+.*f%%", decimals(low), low, decimals(high), high);
}
