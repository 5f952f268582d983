/* How the times of a function's calls are spread. */
#pragma once

#include "analysis/counts.h"

/* The time within which this part of the calls ended, interpolated in its bin. It lies between the
 * minimum and the maximum, and is the maximum if there are no bins. */
double histogram_quantile(const Measured *times, double part);

/* A chart in at most `height` lines of `width` columns, each with a range, its calls and a bar.
 * It has none if all calls fall on one. Free with g_strfreev. */
char **histogram_draw(const Measured *times, int width, uint32_t height, bool unicode);
