/* Charges each moment that a thread slept on a mutex or a GIL to the sample that held it then. The
 * filter picks the waiters: a holder may be any thread, in any stack. */
#pragma once

#include "analysis/selection.h"

#define ALL_MUTEXES UINT32_MAX

static inline bool wait_is_gil(const Profile *profile, uint32_t wait)
{
	return profile_wait(profile, wait)->role == ROLE_GIL;
}

/* A thread that waits for a GIL wakes every few milliseconds to ask for it again. Its time in the
 * run queue then is part of that wait: a CPU would be of no use to it. */
static inline bool sample_waits_for_gil(const Profile *profile, const ProfileSample *sample)
{
	return sample->state != STATE_RUNNING && wait_is_gil(profile, sample->wait);
}

typedef struct {
	const ProfileSample *holder; /* NULL for the waiting during which none was seen */
	uint32_t mutex;              /* its wait */
	Cost waiting;
} Blame;

/* An array of Blame, which add up to the waiting for the mutex whose wait is `wanted`. It is empty
 * for any other wait, and in a merged profile. */
GArray *blame_holders(const Selection *selection, uint32_t wanted);
