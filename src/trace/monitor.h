/* Gives each tracee its perf_event feeds, and turns their samples into captures. Without
 * --event, Session.monitor is NULL and all of these do nothing. */
#pragma once

#include "trace/session.h"

/* Sets Session.monitor, if events are wanted. */
bool monitor_create(Session *session, int stop_fd, GError **error);
void monitor_free(Monitor *monitor);

/* Readable when `stop_fd` is, or a ring needs reading. */
int monitor_fd(const Session *session, int stop_fd);

/* Opens or closes feeds, as the tracee is wanted or not. They count only while sampling. */
void monitor_follow(Session *session, Tracee *tracee);
void monitor_follow_all(Session *session);

/* Hands on the rest of the tracee's events, and closes its feeds. */
void monitor_drop(Session *session, Tracee *tracee);
void monitor_drop_all(Session *session);

/* Reads the rings. Returns when to call again at the latest. */
int64_t monitor_service(Session *session);

/* For before a process's mappings are replaced: by a later reading, or at an exec's stop. */
void monitor_drain_process(Session *session, const Process *process);
void monitor_end_program(Session *session, const Process *process);

/* For each stop, with its PTRACE_EVENT or 0, and again just before the thread is resumed. */
void monitor_note_stop(Session *session, Tracee *tracee, int event);
void monitor_note_resume(const Tracee *tracee);

/* One of our threads got `cpu` at `time_ns`, and so may have preempted a tracee. */
void monitor_note_takeover(Session *session, int cpu, int64_t time_ns);
