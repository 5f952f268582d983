#include "compare/student.h"

#include <float.h>
#include <math.h>

enum { STEPS_MAX = 10000 };
#define TOLERANCE 1e-13

static double log_beta(double a, double b)
{
	return lgamma(a) + lgamma(b) - lgamma(a + b);
}

static double away_from_zero(double value)
{
	return fabs(value) < DBL_MIN ? DBL_MIN : value;
}

/* 1 + d1 / (1 + d2 / (1 + …)), the incomplete beta function's continued fraction. It is worked out
 * forwards, from the ratios of successive numerators and of successive denominators. */
static double beta_fraction(double a, double b, double x)
{
	double value = 1, numerators = 1, denominators = 0;

	for (int step = 1; step < STEPS_MAX; step++) {
		double half = floor(step / 2.0);
		double term = (step % 2 ? -(a + half) * (a + b + half) : half * (b - half)) * x /
		              ((a + step - 1) * (a + step));

		numerators = away_from_zero(1 + term / numerators);
		denominators = 1 / away_from_zero(1 + term * denominators);
		value *= numerators * denominators;
		if (fabs(numerators * denominators - 1) < TOLERANCE)
			break;
	}
	return value;
}

/* The regularised incomplete beta function. `rest` is 1 - x, given apart to keep its digits. */
static double beta_part(double a, double b, double x, double rest)
{
	double power = exp(a * log(x) + b * log(rest) - log_beta(a, b));

	/* The fraction converges quickly only below the mean. */
	if (x < (a + 1) / (a + b + 2))
		return power / (a * beta_fraction(a, b, x));
	return 1 - power / (b * beta_fraction(b, a, rest));
}

double student_tails(double t, double freedom)
{
	return beta_part(freedom / 2, 0.5, 1 / (1 + t * t / freedom), 1 / (1 + freedom / (t * t)));
}

static double density(double t, double freedom)
{
	return exp(-(freedom + 1) / 2 * log1p(t * t / freedom) - log_beta(freedom / 2, 0.5)) /
	       sqrt(freedom);
}

/* The tails are convex in t, so Newton's steps from 0 never overshoot. */
double student_bound(double tails, double freedom)
{
	double t = 0;

	for (int step = 0; step < STEPS_MAX; step++) {
		double advance = (student_tails(t, freedom) - tails) / (2 * density(t, freedom));
		t += advance;
		if (advance <= t * TOLERANCE)
			break;
	}
	return t;
}
