/* When a blocking call that a stop broke off would have timed out. */
#pragma once

#include "trace/session.h"

enum { DEADLINE_UNKNOWN = -1 };

/* For a held thread. Never early. NEVER if making the call again loses nothing: it has no timeout,
 * or an absolute one. */
int64_t timeout_deadline(Tracee *tracee, const Syscall *call);

/* Whether this is a read of a terminal that returns nothing after a time (VTIME). */
bool timeout_is_terminals(const Tracee *tracee, const Syscall *call);
