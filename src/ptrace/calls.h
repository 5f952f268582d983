/* What a system call in progress means for a sample, and for the safety of a stop. */
#pragma once

#include "ptrace/tracee.h"

/* What the call waits on: the descriptor's name or the futex's address, or NULL. Free it. */
char *call_object(pid_t tid, const Syscall *call);

/* Whether a thread asleep in this call can be stopped without its noticing. */
bool call_survives_stop(const Syscall *call, const char *object);

/* Whether the result shows that a stop or a signal broke off a wait. */
bool call_was_waiting(const Syscall *call, int64_t result);

/* Whether the call is known to do nothing but wait, so that starting it again is harmless. That is
 * not so for a read or a write that a FUSE server or a driver may serve. */
bool call_only_waits(Tracee *tracee, const Syscall *call);

/* Whether a thread asleep in this call is better not stopped, since the repair may be imperfect. */
bool call_must_stay_asleep(Tracee *tracee, const Syscall *call);

typedef enum {
	BREAKAGE_NONE,   /* the result stands, or the kernel resumes the call unseen */
	BREAKAGE_CHEAP,  /* it had only waited, and must start again with what is left of its timeout */
	BREAKAGE_COSTLY, /* it must start again, and may have lost work by that */
} Breakage;

/* What a stop has done to a call with this result, given that no handler runs. */
Breakage call_breakage(Tracee *tracee, const Syscall *call, int64_t result);

/* As procfs_poll_thread(), but gives the call that the program made, where the thread sleeps in the
 * finisher or in restart_syscall. */
ThreadPoll call_poll_thread(Tracee *tracee, SleepPoint *point);

/* Likewise replaces restart_syscall in a stopped thread's `registers`. Call it at every stop. */
void call_name_resumed(Tracee *tracee, KernelRegisters *registers);

/* Whether this is a close in which the thread slept. Any signal ends that wait, with success. */
bool call_was_lingering(const Tracee *tracee, const Syscall *call);
