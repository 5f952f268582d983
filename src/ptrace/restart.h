/* Repairs blocking calls that tracing breaks.
 *
 * Some calls (epoll_wait, sigtimedwait, sockets with timeouts) fail with EINTR at any stop. That
 * happens when a thread falls asleep just as our interrupt arrives, and when an ignored signal
 * comes, which wakes only a traced thread. We make the kernel start such a call again. That also
 * starts its timeout again, so we follow the call to its end, and end it ourselves at the time when
 * it would have timed out. Should we die meanwhile, the timeout is merely late.
 *
 * Two more kinds get the same treatment. The kernel restarts a terminal's timed read with its whole
 * timeout. And it resumes poll, nanosleep and timed futex waits through restart_syscall, for which
 * a seccomp filter may kill the process; the call that the thread made itself is known to pass. */
#pragma once

#include "ptrace/tracee.h"

/* Call at every stop but a group stop. `signal` is the one about to be delivered, or 0. */
void restart_repair(Tracee *tracee, KernelRegisters *registers, int signal, bool at_syscall_stop);

/* Call before resuming a thread. On its way out of a stop it takes any signal that is pending for
 * its process, and the sleeper that this signal woke would then return EINTR with no stop to repair
 * it at. This gives that sleeper a stop, if it is still in the kernel. */
void restart_guard_siblings(const Tracee *tracee, int signal);

/* Interrupts the restarted calls whose time is up. Returns when to call again. */
int64_t restart_service(const TraceeSet *set, int64_t now_ns);
