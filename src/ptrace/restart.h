/* Repairs the calls that tracing breaks off.
 *
 * To a system call, our interrupt looks like a signal, and so does an ignored signal, which the
 * kernel queues only for a traced thread. If no handler runs, the call has no business returning:
 *
 * - One that fails with EINTR has done nothing, and we have the kernel start it again.
 * - One that has done a part of its work is finished by the thread itself; see transfer.h.
 *
 * Either way its timeout starts again, so we follow the call to its end, and end it ourselves at
 * the time when it would have timed out. Should we leave meanwhile, the timeout is merely late.
 *
 * Of other calls we cannot tell what a new start costs: their work may be undone, or a timeout lost
 * that we cannot read. Once started again they are shielded. We do not interrupt them, and an
 * ignored signal that breaks them off twice is blocked until the call returns.
 *
 * The kernel resumes poll, nanosleep and timed futex waits through restart_syscall, for which a
 * seccomp filter may kill the process. Under one, the thread repeats its own call instead. */
#pragma once

#include "ptrace/tracee.h"

/* Call at every stop. Leaves in `stop` the registers as the program will see them, though the
 * thread may be in the finisher, and clears a signal that only the repair has caused. `was_asked`
 * says that the stop has used up an interrupt. The thread may be TRACEE_FREE afterwards. */
void restart_repair(Tracee *tracee, Stop *stop, bool was_asked);

/* Whether the thread is to stop at its next entry into a call, or exit from one. */
bool restart_follows(Tracee *tracee);

/* Interrupts the restarted calls whose time is up. Returns when to call again. */
int64_t restart_service(const TraceeSet *set, int64_t now_ns);

/* Whether the thread needs one more stop before tracing ends. */
bool restart_needs_last_stop(const Tracee *tracee);
