/* What the holders of mutexes and GILs were doing. Each moment that a thread slept on a mutex is
 * charged to the site at which the holder was then, so a mutex's rows add up to the waiting for it.
 * The filter picks the waiters: a holder may be any thread, in any stack. */
#pragma once

#include "table/waits.h"

/* The holders of the mutex whose wait is `wanted`. A row has the holder's nearest line of the
 * user's own code, with the holder's `state`, `wait` and most expensive `stack`. The row with
 * STACK_EMPTY has the waiting during which no holder was seen. For any other wait, and in a merged
 * profile, there are no rows. */
Rows *rows_holders_of(const Selection *selection, uint32_t wanted);

/* Each mutex of rows_wait_objects, followed by those rows at depth 1. */
Rows *rows_holders(const Selection *selection);
