/* How one cost differs between two sets of runs, and whether chance explains that. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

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

static inline double change_difference(const Change *change)
{
	return change->means[AFTER] - change->means[BEFORE];
}

static inline bool change_is_significant(const Change *change)
{
	return change->verdict == VERDICT_SLOWER || change->verdict == VERDICT_FASTER;
}

/* The difference, plus `margins` times the margin, in percent of the cost before. NaN if that was
 * 0, or if a margin is asked for and there is none. */
double change_percent(const Change *change, int margins);

/* "slower", "faster", "within noise"; "" for none. */
const char *verdict_name(Verdict verdict);

/* "+30.1%", or "new". Free with g_free. */
char *change_format_percent(const Change *change);

/* "+25.0 to +35.2%", or "" if there is none. Free with g_free. */
char *change_format_interval(const Change *change);
