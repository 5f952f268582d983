/* Sums profiles into one. Memory grows with their distinct stacks, not with their number.
 * docs/merge.md has the rules. */
#pragma once

#include "profile/profile.h"

typedef struct Merge Merge;

Merge *merge_new(void);
void merge_free(Merge *merge);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Merge, merge_free)

/* Adds a profile, plain or merged, which may be freed afterwards. Messages call it `name`, which
 * must outlive the merge. After a failure the merge is as it was. */
bool merge_add(Merge *merge, const Profile *input, const char *name, GError **error);

/* The sum so far. It belongs to the merge. */
const Profile *merge_result(Merge *merge);

/* Sentences on what differs between the inputs and was kept apart, each naming two of them. */
const GPtrArray *merge_differences(const Merge *merge);
