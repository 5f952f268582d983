/* Handles the stops of tracees. The stop that comes need not be the one that was asked for, so each
 * is decoded and handled for what it is. Any of these may add and free tracees. */
#pragma once

#include "ptrace/tracee.h"

/* Handles the stop or exit of one thread, if it has come. Returns whether it had. */
bool stops_handle_thread(TraceeSet *set, pid_t tid);

/* Handles what SIGCHLD has announced, without waiting. */
void stops_service(TraceeSet *set);

/* When to call stops_service again, even without a SIGCHLD. */
int64_t stops_due_ns(const TraceeSet *set);

/* Handles the stops of all tracees, whether announced or not. */
void stops_scan(TraceeSet *set);

/* Handles stops until the threads and processes made so far have had their first stops. Those are
 * only kept track of with `reports_unwanted_forks`. */
void stops_await_new_tracees(TraceeSet *set, int64_t until_ns);

/* Call before tracing ends. An interrupt still on its way could break a call that nobody would be
 * left to repair, so this waits a while for each. */
void stops_drain(TraceeSet *set);

/* Resumes the threads that the listener's on_stop asked to keep stopped, or one of them. */
void stops_resume_kept(TraceeSet *set);
void stops_resume_if_kept(Tracee *tracee);

/* Resumes a thread, if it is stopped for a stop-the-world. */
void stops_resume_from_world(Tracee *tracee);
