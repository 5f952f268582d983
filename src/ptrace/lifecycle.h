/* The creation, execs and exits of tracees, as their wait statuses show them. */
#pragma once

#include "ptrace/tracee.h"

/* For the first stop of a thread that the kernel began to trace for us. NULL if it was detached. */
Tracee *lifecycle_adopt(TraceeSet *set, pid_t tid);

/* For a parent's STOP_SPAWN: remembers the child until its first stop. */
void lifecycle_note_spawn(const Tracee *parent);

/* Keeps only those of `tids` whose first stop has yet to be handled. */
void lifecycle_keep_unseen(const TraceeSet *set, GArray *tids);

/* Whichever thread calls exec comes out of it as the leader. Returns its tracee. */
Tracee *lifecycle_exec(TraceeSet *set, pid_t pid);

/* Removes the thread, and reaps it. */
void lifecycle_exit(TraceeSet *set, pid_t tid);
