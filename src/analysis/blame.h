/* Charges each moment that a thread slept on a mutex or a GIL to the sample that held it then. The
 * filter picks the waiters: a holder may be any thread, in any stack. */
#pragma once

#include "analysis/selection.h"

#define ALL_MUTEXES UINT32_MAX

typedef struct {
	const ProfileSample *holder; /* NULL for the waiting during which none was seen */
	uint32_t mutex;              /* its wait */
	Cost waiting;
} Blame;

/* An array of Blame, which add up to the waiting for the mutex whose wait is `wanted`. It is empty
 * for any other wait, and in a merged profile. */
GArray *blame_holders(const Selection *selection, uint32_t wanted);
