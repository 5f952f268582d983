/* The tasks that `dump` lists, such as goroutines, in groups of those that stand alike. */
#pragma once

#include "profile/profile.h"

typedef struct {
	const ListedTask *tasks; /* by rising id */
	uint32_t count;
} TaskGroup;

/* Sorts `tasks`, a copy of the profile's, and returns their TaskGroups: by process, the program's
 * own before the runtime's, and then the largest first. */
GArray *task_groups_find(GArray *tasks);

/* "3 goroutines (5, 8-9): chan receive, for at least 12.0 s" */
GString *task_group_heading(const Profile *profile, const TaskGroup *group);
