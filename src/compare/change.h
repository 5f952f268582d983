/* How one cost differs between two sets of runs, and whether chance explains that. */
#pragma once

#include "profile/profile.h"

typedef enum { BEFORE, AFTER, SIDE_COUNT } Side;

typedef enum {
	VERDICT_NONE, /* a side has only one run, or the cost has too few samples to be tested */
	VERDICT_NOISE,
	VERDICT_SLOWER,
	VERDICT_FASTER,
} Verdict;

typedef struct {
	double means[SIDE_COUNT];
	double margin;              /* half the 95% interval of the difference; NaN without a test */
	double p_value, p_adjusted; /* likewise */
	Verdict verdict;
} Change;

/* The chance of any significant verdict in a comparison of runs that do not differ. */
#define FALSE_ALARM_RATE 0.05

/* The running mean and variance of one side's values, by Welford's method. Starts as all zero. */
typedef struct {
	double count, mean, squares; /* `squares` sums the squared distances from the mean */
} Moments;

void moments_add(Moments *moments, double value);

/* The means, without a test. */
Change change_untested(const Moments sides[SIDE_COUNT]);

/* With Welch's test, if each side has two values. The verdict is left to tests_correct(). A
 * resolution is the step in which a side's values come, such as one sample. It sets a floor on the
 * variance, since runs that happen to agree exactly do not prove that there is no noise. */
Change change_test(const Moments sides[SIDE_COUNT], const double resolutions[SIDE_COUNT]);

typedef struct {
	Change *change;
	double weight; /* the test's part of FALSE_ALARM_RATE is in proportion to this */
} WeightedTest;

/* Adds a change to an array of WeightedTest, if it was tested. */
void tests_add(GArray *tests, Change *change, double weight);

/* Adjusts the p-values by Holm's weighted method, and gives the verdicts. Sorts the array. */
void tests_correct(GArray *tests);

/* For a power of 80% at significance `level`, given the sides' noise: the least difference that
 * these runs detect, and the runs per side that it takes to detect `difference`. */
double power_least_difference(const Moments sides[SIDE_COUNT], const double resolutions[SIDE_COUNT],
                              double level);
uint32_t power_runs_needed(const Moments sides[SIDE_COUNT], const double resolutions[SIDE_COUNT],
                           double level, double difference);

static inline double change_difference(const Change *change)
{
	return change->means[AFTER] - change->means[BEFORE];
}

static inline bool change_is_significant(const Change *change)
{
	return change->verdict == VERDICT_SLOWER || change->verdict == VERDICT_FASTER;
}

/* The difference, plus `margins` times the margin, in percent of the cost before. NaN if that cost
 * was 0, or if a margin is asked for and there is none. */
double change_percent(const Change *change, int margins);

/* "slower" or "faster" of a time, else "more" or "less"; "within noise"; "" for none. */
const char *verdict_name(Verdict verdict, Metric metric);

/* "+30.1%", or "new". Free with g_free. */
char *change_format_percent(const Change *change);

/* "0.012" or "<0.001"; "" without a test. Free with g_free. */
char *change_format_p(double p);

/* "+25.0 to +35.2%", or "" if there is none. Free with g_free. */
char *change_format_interval(const Change *change);
