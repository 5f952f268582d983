#include "perf/pace.h"

#include <glib.h>

#define NS_PER_SECOND 1e9

enum { CREDIT_MOST = 20000, SAMPLES_PER_SECOND = 5000, THREAD_LEAST_PER_SECOND = 100 };

Pace pace_init(int64_t now_ns)
{
	return (Pace){ .credit = CREDIT_MOST, .now_ns = now_ns };
}

void pace_charge(Pace *pace, int64_t samples, int64_t now_ns)
{
	double earned = (double)(now_ns - pace->now_ns) / NS_PER_SECOND * SAMPLES_PER_SECOND;

	pace->credit = MAX(MIN(pace->credit + earned, CREDIT_MOST) - (double)samples, 0);
	pace->now_ns = now_ns;
	pace->is_exhausted = pace->credit <= (pace->is_exhausted ? CREDIT_MOST / 2.0 : 0);
}

static bool is_prime(int64_t number)
{
	for (int64_t divisor = 2; divisor * divisor <= number; divisor++)
		if (number % divisor == 0)
			return false;
	return true;
}

int64_t pace_period(const Pace *pace, int64_t events, int64_t elapsed_ns)
{
	double rate = (double)events * NS_PER_SECOND / (double)MAX(elapsed_ns, 1);
	int allowed = MAX(SAMPLES_PER_SECOND / MAX(pace->thinned, 1), THREAD_LEAST_PER_SECOND);
	if (!pace->is_exhausted || rate <= allowed)
		return 1;
	int64_t period = 2 + (int64_t)(rate / allowed * g_random_double_range(0.75, 1.25));

	while (!is_prime(period))
		period++;
	return period;
}
