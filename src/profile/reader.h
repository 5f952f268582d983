/* Loads a saved profile. The file is untrusted: every id in the result is in range. */
#pragma once

#include "profile/profile.h"

Profile *profile_load(const char *path, GError **error);
