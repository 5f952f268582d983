/* The frames by which a language's runtime starts a program or a thread. */
#pragma once

#include "analysis/origin_rules.h"

/* By function: whether some stack has it among outermost frames that are all a runtime's or the
 * system's, and that call the program; or all the system's, and call a runtime. `origins` is by
 * function. Free with g_free. */
bool *start_up_mark_functions(const Profile *profile, const Origin *origins);
