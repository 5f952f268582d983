/* The output of `cgattach dump`: each thread's latest stack, as text. */
#pragma once

#include <stdio.h>

#include "profile/profile.h"

/* `native` is the filter of that name. */
void stack_dump_write(FILE *out, const Profile *profile, bool native);
