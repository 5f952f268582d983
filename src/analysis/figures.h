/* The figures of a whole recording on memory and events, which no filter changes. */
#pragma once

#include "profile/profile.h"

/* Lines of text on the heap, resident memory and each event; none if only time was recorded. Unref
 * the array. */
GPtrArray *figures_describe(const Profile *profile);

/* The one of those lines that names the heaps that were not counted; NULL if there are none. */
char *figures_describe_uncounted(const Profile *profile);

/* The highest reading of resident memory; 0 if there is none. */
int64_t figures_peak_resident(const Profile *profile);
