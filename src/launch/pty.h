/* The terminal of a command that runs under --live, while the browser has the real one. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "launch/backlog.h"

typedef struct Pty Pty;

/* Whether any of our three standard streams is our controlling terminal. */
bool pty_has_terminal(void);

/* A pty with the modes and the size of the real terminal. */
Pty *pty_new(GError **error);
void pty_free(Pty *pty);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pty, pty_free)

/* As fork(). The child has the pty as its controlling terminal, and for the streams that were the
 * real one. It keeps the redirected streams, and our own standard input and output become the real
 * terminal. */
pid_t pty_fork(Pty *pty);

/* Between these calls, a thread moves all output to the backlog, so that the command never waits
 * for us. After the stop, which may be repeated, the backlog has all that was written till then. */
void pty_start_draining(Pty *pty);
void pty_stop_draining(Pty *pty);
Backlog *pty_backlog(const Pty *pty);

/* The master side, which does not block; -1 after a hang-up. */
int pty_fd(const Pty *pty);

/* Gives the pty the real terminal's size. */
void pty_follow_size(const Pty *pty);

/* Whether the command reads a line without echo, as for a password. */
bool pty_hides_input(const Pty *pty);

/* For when the real terminal has gone: reading and writing fail on the pty too. */
void pty_hang_up(Pty *pty);
