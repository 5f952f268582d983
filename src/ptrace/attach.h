/* Seizes a running process, which neither stops nor wakes any of its threads. */
#pragma once

#include "ptrace/tracee.h"

/* Seizes every thread of the target, and of its descendants with TraceTarget.children. */
bool attach_target(TraceeSet *set, GError **error);

/* For another thread, when seizing `pid` takes long. A process that calls exec waits for its traced
 * threads to be reaped, while holding the lock that PTRACE_SEIZE waits for; this reaps them. */
void attach_unblock(pid_t pid);
