/* When a blocking call that a stop broke off would have timed out. */
#pragma once

#include "ptrace/tracee.h"

enum { DEADLINE_UNKNOWN = -1 };

/* The length of the call's timeout, or DEADLINE_UNKNOWN. NEVER if making the call again loses
 * nothing: it has no timeout, or an absolute one. */
int64_t timeout_of(Tracee *tracee, const Syscall *call);

/* For a thread that a poll has found still in the wait in Tracee.sleep. Notes what is needed to
 * know that wait again, however often the thread is preempted between its waking and a stop. */
void timeout_note_lasting_wait(Tracee *tracee);

/* Whether a thread that has just stopped comes straight from the wait in Tracee.sleep. */
bool timeout_is_polled_wait(Tracee *tracee, const Syscall *call);

/* Whether it may come from that wait, preempted on its way: same call, and hardly any CPU time. */
bool timeout_resembles_polled_wait(Tracee *tracee, const Syscall *call);

/* Whether a thread that is awake may still be on its way out of the wait in Tracee.sleep, whose
 * timeout has run out. A stop could break that call off, and nothing would then tell it from a new
 * call of the same kind, so it would be made again and wait twice. The thread need not be stopped.
 */
bool timeout_may_be_ending(Tracee *tracee);

/* When the timeout runs out, for a call that had certainly begun by `began_ns`. */
int64_t timeout_deadline(const Syscall *call, int64_t began_ns, int64_t timeout_ns);

/* What the call returns when its timeout runs out. */
int timeout_result(Tracee *tracee, const Syscall *call);
