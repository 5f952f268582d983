/* Lets a tracer make its last repairs after cgattach was killed, even if it needs a lock that a
 * dead thread holds, such as the allocator's. Only the thread that attached can make those repairs.
 * An exec gives that thread fresh memory, and leaves it its tracees. */
#pragma once

#include "ptrace/tracee.h"

/* For a signal handler on the tracing thread: execs cgattach anew, which drains the set and exits.
 * Returns only if that fails. */
void rescue_exec(const TraceeSet *set);
