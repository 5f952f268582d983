/* The process that leads the session on a launched command's pty, as a shell would. If the command
 * led the session, the kernel would hang up on whatever the command leaves running when it ends.
 *
 * Once cgattach has gone, the leader copies what is still written to the pty to the real terminal.
 * The leader ends when nobody has the pty open, or when the real terminal hangs up. */
#pragma once

#include <sys/types.h>

/* As fork(), but the child is the foreground job of a new session on the pty. The parent gets a
 * `lifeline` for session_leader_release. Call before starting threads. */
pid_t session_leader_fork(int master, int slave, int terminal, int *lifeline);

/* Leaves the pty to the session leader. */
void session_leader_release(int lifeline);
