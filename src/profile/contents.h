/* What a profile has and lacks, which depends on how it was recorded and whether it was merged.
 * Views ask here, and never look at where the profile came from. */
#pragma once

#include "profile/profile.h"

typedef enum {
	HAS_TIME_ORDER, /* when each sample was taken, as timelines, stalls and mutex holders need */
	HAS_IDS,        /* pids and tids; without them, threads and processes go by their names */
} ProfileDetail;

bool profile_has(const Profile *profile, ProfileDetail detail);

/* Begins what is said in place of anything that needs HAS_TIME_ORDER. */
#define NO_TIME_ORDER "A merged profile has no time order"

/* Fails, with an error that blames `option`, unless the profile has a time order. */
bool profile_require_time_order(const Profile *profile, const char *option, GError **error);

bool profile_has_metric(const Profile *profile, Metric metric);

/* The next metric that the profile has, going round by a `step` of 1 or -1. */
Metric profile_next_metric(const Profile *profile, Metric metric, int step);
