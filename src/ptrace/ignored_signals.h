/* Signals that a program ignores. The kernel drops them, but for a traced thread it queues them,
 * and they break off calls as any signal does. The thread then stops for the signal, and restart.h
 * repairs the call.
 *
 * That fails if a signal for the whole process wakes one thread and is taken by another, as any
 * thread may on its way out of a stop. The first then leaves its call with no stop to repair it at.
 * So a thread that such signals have woken is followed from call to call for a while, and another
 * is interrupted as soon as we see that its signal may go astray. */
#pragma once

#include "ptrace/tracee.h"

/* For a thread that has stopped for a signal. False if a handler will run. */
bool ignored_signals_note(Tracee *tracee, int signal);

/* Whether the thread's calls are to be followed. That is slow, so each followed call is noted, and
 * counts against a budget. */
bool ignored_signals_follow_calls(const Tracee *tracee);
void ignored_signals_note_call(Tracee *tracee, int64_t now_ns);

/* Before the first sample. A signal for a process goes to its main thread first. If that thread is
 * in a wait that can be begun again with no loss, the wait is followed. */
void ignored_signals_guard_leaders(const TraceeSet *set);

/* Whether another ignored signal is likely to come while tracing ends. */
bool ignored_signals_keep_coming(const Tracee *tracee);

/* Call before resuming a thread, with the signal that it is to get or 0. If the thread may take a
 * signal that woke a sibling, this interrupts the sibling. */
void ignored_signals_guard_siblings(const Tracee *tracee, int signal);

/* For a thread at the exit of a call: whether a signal for its process may have ended the call. */
bool ignored_signals_may_have_woken(const Tracee *tracee);

/* The same, but false where there are too many threads to tell. */
bool ignored_signals_have_come(const Tracee *tracee);

/* For a thread whose shielded call, made at `sp`, this signal has broken off. If the signal has
 * done so before, it is blocked until ignored_signals_unblock(), which must come before the
 * thread's own code. */
void ignored_signals_block_if_repeated(Tracee *tracee, int signal, uint64_t sp);
void ignored_signals_unblock(Tracee *tracee);

/* Interrupts a thread if a signal that we block is no longer ignored. Returns when to call next. */
int64_t ignored_signals_check_blocked(Tracee *tracee, int64_t now_ns);
