/* Seizes a running process, which neither stops nor wakes any of its threads. */
#pragma once

#include "trace/session.h"

/* The PTRACE_O_ bits with which threads are seized. */
unsigned long attach_options(const TracerOptions *options);

/* Seizes every thread of the target, and of its descendants if they are wanted. */
bool attach_target(Session *session, GError **error);

/* For another thread, when seizing `pid` takes long. A process that calls exec waits for its traced
 * threads to be reaped, while holding the lock that PTRACE_SEIZE waits for; this reaps them. */
void attach_unblock(pid_t pid);
