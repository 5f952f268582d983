/* Tells the user's own code from that of the system, toolchains, runtimes and package managers. */
#pragma once

#include "analysis/origin_rules.h"

/* By function, where it came from. Free with g_free. */
Origin *ownership_find_origins(const Profile *profile);

/* Whether any of those is a language's runtime. */
bool ownership_has_runtime(const Profile *profile, const Origin *origins);

/* Whether such code runs the program, rather than being a part of it. */
static inline bool origin_is_platform(Origin origin)
{
	return origin == ORIGIN_RUNTIME || origin == ORIGIN_SYSTEM;
}

/* By function, whether it is the user's own. Free with g_free. */
bool *ownership_mark_functions(const Profile *profile);

/* By file, whether it is a system header or the like. `own` is the result of the function above.
 * Free with g_free. */
bool *ownership_mark_system_files(const Profile *profile, const bool *own);
