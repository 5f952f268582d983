/* How the times of a function's calls are spread. */
#pragma once

#include "profile/profile.h"

/* The calls that were timed. No figure is below zero, and min <= mean, p99 <= max. */
typedef struct {
	double calls, tail_calls;
	double inclusive_ns, exclusive_ns, min_ns, mean_ns, p99_ns, max_ns;
	GArray *bins; /* of ProfileBin, or NULL */
} MeasuredTimes;

/* The time within which this part of the calls ended, interpolated in its bin. The result lies
 * between the minimum and the maximum, and is the maximum if there are no bins. */
double histogram_quantile(const MeasuredTimes *times, double part);

/* A chart in at most `height` lines of `width` columns, each with a range, its calls and a bar.
 * There are no lines if one would hold all the calls. Free with g_strfreev. */
char **histogram_draw(const MeasuredTimes *times, int width, uint32_t height, bool unicode);
