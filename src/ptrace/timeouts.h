/* When a blocking call that a stop broke off would have timed out. */
#pragma once

#include "ptrace/tracee.h"

enum { DEADLINE_UNKNOWN = -1 };

/* The length of the call's timeout; NEVER as below, and negative if it is not known. */
int64_t timeout_of(const Tracee *tracee, const Syscall *call);

/* For a held thread. Never early. NEVER if making the call again loses nothing: it has no timeout,
 * or an absolute one. */
int64_t timeout_deadline(Tracee *tracee, const Syscall *call);

/* Whether this is a read of a terminal that returns nothing after a time (VTIME). */
bool timeout_is_terminals(const Tracee *tracee, const Syscall *call);
