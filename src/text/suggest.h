/* Suggestions for what was mistyped. */
#pragma once

#include "profile/profile.h"

/* A few short names that contain the pattern or are a slip of the finger away from it, the nearest
 * first, quoted and joined by commas; NULL if there are none. Printable. Free with g_free. */
char *near_function_names(const Profile *profile, const char *pattern);

/* The one of `words`, which end with NULL, that `typed` is nearest to; NULL if none is near. */
const char *near_word(const char *const *words, const char *typed);
