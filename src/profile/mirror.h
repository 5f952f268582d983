/* A private copy of a growing profile, so that reading it needs no lock. */
#pragma once

#include "profile/profile.h"

/* Gives `mirror` what `source` has gained or changed, with the same ids. `mirror` starts as
 * profile_new() and is changed in no other way; `source` is never saved with `drop_samples`. */
void profile_mirror(Profile *mirror, const Profile *source);
