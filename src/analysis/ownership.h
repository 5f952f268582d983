/* Tells the user's own code from that of the system, the toolchain and package managers. */
#pragma once

#include "profile/profile.h"

/* By function, whether it is the user's own. docs/reports.md gives the rule. Free with g_free. */
bool *ownership_mark_functions(const Profile *profile);

/* By file, whether it is a system header or the like. Free with g_free. */
bool *ownership_mark_system_files(const Profile *profile);
