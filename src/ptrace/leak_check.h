/* Lets LeakSanitizer, which is also a part of AddressSanitizer, check a traced program.
 *
 * The sanitizer's checker is a child process that attaches to every thread with ptrace, and a
 * thread can have only one tracer. The child is made with CLONE_UNTRACED, so that we would not hear
 * of it. We change that one bit of the program's code to a flag that the kernel ignores. When such
 * a child comes, we keep it waiting and detach from the process. The process waits for the child's
 * exit, which it sees only after we have, so we are attached again before it goes on. */
#pragma once

#include <signal.h>

#include "ptrace/tracee.h"

/* For a thread of a process that we have attached to, or that has just begun a new program. */
void leak_check_prepare(const Tracee *tracee, bool has_libraries);

/* For a followed thread's stops, while its program may yet load the sanitizer's library. */
void leak_check_note_stop(const Tracee *tracee, const Stop *stop);

/* Returns whether the wait status is a checker's, and then has dealt with it. */
bool leak_check_handle(TraceeSet *set, const siginfo_t *info);

/* Lets the checkers run whose processes we have detached from. */
void leak_check_service(const TraceeSet *set);
