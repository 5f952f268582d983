/* Finds out who holds the mutexes on which threads sleep. A mutex names its owner, and that is read
 * while the owner cannot move, so it is true of the sample however brief the critical section.
 * Nothing is read unless a thread has lately slept on a mutex. */
#pragma once

#include "trace/session.h"

GPtrArray *mutexes_new(void);

/* Notes that the tracee sleeps in this call, and tells what for. */
FutexUse mutexes_note_wait(Session *session, Tracee *tracee, const Syscall *call);

/* Those of them that it holds now: a waiter may be found only later in the tick. It must be stopped
 * or asleep. */
Holds mutexes_held_by(Session *session, Tracee *tracee);

/* Once a tick: a holder that has long been asleep may have gained waiters, or lost them. */
void mutexes_review(Session *session);

/* For when the process ends, or runs a new program. */
void mutexes_forget(Session *session, const Process *process);
