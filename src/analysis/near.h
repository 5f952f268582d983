/* Suggestions for a pattern that matches no function. */
#pragma once

#include "profile/profile.h"

/* A few short names that contain the pattern or are a slip of the finger away from it, the nearest
 * first, quoted and joined by commas; NULL if there are none. Printable. Free with g_free. */
char *near_function_names(const Profile *profile, const char *pattern);
