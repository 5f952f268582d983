/* Loads a saved profile. The file is untrusted: every id in the result is in range.
 * The result is only for reading: its stacks are not indexed for profile_intern_stack(). */
#pragma once

#include "profile/profile.h"

Profile *profile_read(const char *path, GError **error);
