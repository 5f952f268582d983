/* What a system call in progress means for a sample, and for the safety of a stop. */
#pragma once

#include "ptrace/tracee.h"

/* The descriptor's name or the futex's address, or NULL. */
char *call_object(pid_t tid, const Syscall *call);

/* Whether a thread asleep in this call can be stopped without its noticing. */
bool call_survives_stop(const Syscall *call, const char *object);

/* Whether the result shows that a stop or a signal broke off a wait. */
bool call_was_waiting(const Syscall *call, int64_t result);

/* Whether this is a blocking transfer that ended early, as one does at a stop. */
bool call_was_cut_short(const Tracee *tracee, const Syscall *call, int64_t result);

/* Whether a thread that sleeps in this call may have done a part of its work. */
bool call_may_be_cut_short(const Syscall *call);

/* Whether it moves data between two descriptors. Then the above holds only while it is stopped. */
bool call_is_copy(const Syscall *call);

/* Whether this is a close in which the thread slept. Any signal ends that wait, with success. */
bool call_was_lingering(const Tracee *tracee, const Syscall *call);
