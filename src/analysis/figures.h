/* What a whole recording counted besides time, in words. No filter changes these figures. */
#pragma once

#include "profile/profile.h"

/* Lines on the heap, resident memory and each event; none if only time was asked for. Unref it. */
GPtrArray *figures_describe(const Profile *profile);

/* The highest that resident memory was read to be; 0 if it never was. */
int64_t memory_peak_resident(const Profile *profile);
