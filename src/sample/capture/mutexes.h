/* Finds out who holds the mutexes on which threads sleep. A mutex names its owner, which is read
 * while that thread cannot move, so the result is true of the sample however brief the critical
 * section. Nothing is read unless a thread has lately slept on a mutex. */
#pragma once

#include "sample/capture/sampler_state.h"

GPtrArray *mutexes_new(void);

/* Notes that the thread sleeps in this call, and tells whether for a mutex or a join. */
WaitRole mutexes_note_wait(SampledThread *thread, const Syscall *call);

/* The context of a thread in any state. Its only role is ROLE_GIL, at any futex of a GIL. */
CallContext mutexes_describe_call(const SampledThread *thread, const Syscall *call,
                                  HeldMutexes holds);

/* The contended mutexes that a stopped or sleeping thread holds. They include those that have no
 * known waiter now, since one may be found later in the tick. A GIL counts whenever the
 * process has several threads. */
HeldMutexes mutexes_held_by(SampledThread *thread);

/* For a running thread: the mutexes that it has held ever since the last review. That is known of a
 * mutex whose waiters have slept through that time, since unlocking it would have woken one. */
HeldMutexes mutexes_held_throughout(const SampledThread *thread);

/* Once a tick: a holder that has long been asleep may have gained waiters, or lost them. */
void mutexes_review(Sampler *sampler);

/* For when the process ends, or runs a new program. */
void mutexes_forget(Sampler *sampler, const SampledProcess *process);
