/* Each thread's latest stack, as text. */
#pragma once

#include <stdio.h>

#include "profile/profile.h"

void stacks_write(FILE *out, const Profile *profile);
