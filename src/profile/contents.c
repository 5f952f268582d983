#include "profile/contents.h"

bool profile_has(const Profile *profile, ProfileDetail detail)
{
	const unsigned merged_lacks = 1U << HAS_TIME_ORDER | 1U << HAS_IDS;

	return !profile->counters.merged || !(merged_lacks >> detail & 1U);
}

bool profile_require_time_order(const Profile *profile, const char *option, GError **error)
{
	if (profile_has(profile, HAS_TIME_ORDER))
		return true;
	g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE,
	            "%s: " NO_TIME_ORDER "; use one of its recordings.", option);
	return false;
}

bool profile_has_metric(const Profile *profile, Metric metric)
{
	return !metrics[metric].tracks || profile->counters.tracks & metrics[metric].tracks;
}

Metric profile_next_metric(const Profile *profile, Metric metric, int step)
{
	do
		metric = (Metric)(((int)metric + METRIC_COUNT + step) % METRIC_COUNT);
	while (!profile_has_metric(profile, metric));
	return metric;
}
