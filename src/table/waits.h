/* What threads waited for, and where. Whatever the filter's metric, these rows measure waiting in
 * thread-seconds, and their shares are of waits_total(). Each list has the longest waiting first.
 */
#pragma once

#include "table/rows.h"

/* The time, blocked or waiting for a CPU, that passes the filter, with that of tasks. */
Cost waits_total(const Selection *selection);

/* A row for each futex, file, socket or pipe, whatever the call; one for each call that has no
 * such object; and one for all waiting for a CPU. */
Rows *rows_wait_objects(const Selection *selection);

/* A row for each line of the user's own code, call and object. A stack without such a line counts
 * for its innermost line. A row's `stack` is the most expensive of those that it sums. A GIL
 * has one row for all lines, with STACK_EMPTY. */
Rows *rows_wait_sites(const Selection *selection);

/* The sites of one object, which is any row with a `wait` and a `state`; of all for NULL. */
Rows *rows_wait_sites_of(const Selection *selection, const Row *object);

/* "mutex", "join", "gil", "sync", "channel", "futex", "socket", "pipe", "file", "other" (a
 * descriptor of another kind), "call" (which has no object) or "cpu". */
const char *wait_kind(const Profile *profile, const Row *row);

/* Takes out the rows that are below the filter's thresholds, and sorts the rest. Returns `rows`. */
Rows *waits_rank(Rows *rows, const Selection *selection);

static inline bool waits_admit(const Selection *selection, const ProfileSample *sample)
{
	return sample->state != STATE_RUNNING &&
	       selection_admits(selection, sample->thread, sample->stack) &&
	       (sample->wall_ns > 0 || sample->count > 0);
}
