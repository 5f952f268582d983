/* The short summary and top functions that end a recording. */
#pragma once

#include <stdio.h>

#include "profile/profile.h"

/* `profile` must hold its samples: load it again if the writer dropped them. */
void brief_write(FILE *out, const Profile *profile);
