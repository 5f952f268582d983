/* Joins the waits of merged profiles, by what their objects are called in every run. */
#pragma once

#include "profile/profile.h"

typedef struct WaitMerger WaitMerger;

WaitMerger *wait_merger_new(Profile *sum);
void wait_merger_free(WaitMerger *merger);

/* Returns the sum's id for each of the input's waits. Free with g_free. */
uint32_t *wait_merger_add(WaitMerger *merger, const Profile *input);
