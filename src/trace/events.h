/* The one place that takes wait statuses. The stop that comes need not be the one that was asked
 * for, so each is decoded and handled for what it is. Any of these may add and free tracees. */
#pragma once

#include <signal.h>

#include "trace/session.h"

enum { SYSCALL_STOP_SIGNAL = SIGTRAP | 0x80 };

/* Whether an event of this thread waits to be handled. Handles nothing. */
bool events_has_one(pid_t tid);

/* Handles the stops of requested tracees that have arrived. */
void events_check_requests(Session *session);

/* Handles what has been signalled, without waiting. Returns when to call again at the latest. */
int64_t events_service(Session *session);

/* Sleeps until an event is signalled, `other_fd` is readable, or `until_ns`. */
void events_wait(const Session *session, int other_fd, int64_t until_ns);

/* The same for any event, for a caller that looks for it by itself. */
void events_await(Session *session, int64_t until_ns);

/* Handles the events of all tracees, whether signalled or not. */
void events_scan(Session *session);

/* Handles events until the threads and processes made so far have shown themselves by their first
 * stops. Only a session with hooks keeps track of them. */
void events_await_births(Session *session, int64_t until_ns);

/* Lets the threads held for a --stop-all tick go on. */
void events_release_held(Session *session);

/* Lets a thread go on, if it is pinned. */
void events_unpin(Session *session, Tracee *tracee);

/* Keeps a stop that was peeked at from being reported again. It cannot reap a thread that was
 * killed meanwhile. */
void events_consume_stop(pid_t tid);
