#include "launch/session_leader.h"

#include <errno.h>
#include <glib.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The session leader's only descriptors. */
enum { LIFELINE, TERMINAL, MASTER };
enum { CHUNK_BYTES = 4096 };

static void copy_to_terminal(void)
{
	struct pollfd fds[] = { { MASTER, POLLIN, 0 }, { TERMINAL, 0, 0 } };
	char chunk[CHUNK_BYTES];

	while (poll(fds, G_N_ELEMENTS(fds), -1) > 0 && !fds[1].revents) {
		ssize_t size = read(MASTER, chunk, sizeof chunk);
		if (size < 0 ? errno != EAGAIN : write(TERMINAL, chunk, (size_t)size) <= 0)
			return;
	}
}

/* `command` is the command's pid, or a negated errno. */
G_NORETURN static void run_leader(pid_t command, int master, int terminal, int lifeline)
{
	char released = 0;

	prctl(PR_SET_NAME, "terminal-keeper");
	dup2(terminal, TERMINAL);
	dup2(master, MASTER);
	dup2(lifeline, LIFELINE);
	closefrom(MASTER + 1);
	send(LIFELINE, &command, sizeof command, MSG_NOSIGNAL);
	/* cgattach may have been killed while Ctrl-Z had the command stopped. */
	if (read(LIFELINE, &released, 1) != 1 && command > 0)
		killpg(command, SIGCONT);
	/* The foreground job gets SIGHUP when we end. */
	tcsetpgrp(MASTER, getpid());
	copy_to_terminal();
	_exit(0);
}

/* Returns only in the command, which is our sibling so that cgattach can wait for it. */
static void lead_session(int master, int slave, int terminal, int lifeline)
{
	pid_t command = setsid() < 0 || ioctl(slave, TIOCSCTTY, 0) != 0
	                    ? -1
	                    : (pid_t)syscall(SYS_clone, CLONE_PARENT | SIGCHLD, NULL, NULL, NULL, NULL);

	if (command != 0)
		run_leader(command < 0 ? -errno : command, master, terminal, lifeline);
	setpgid(0, 0);
	tcsetpgrp(slave, getpid());
}

pid_t session_leader_fork(int master, int slave, int terminal, int *lifeline)
{
	int ends[2];
	sigset_t all, before;
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
		return -1;

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, &before);
	pid_t leader = fork(), command = leader < 0 ? -errno : -ECHILD;
	if (leader == 0) {
		close(ends[0]);
		lead_session(master, slave, terminal, ends[1]);
	}
	sigprocmask(SIG_SETMASK, &before, NULL);
	close(ends[1]);
	if (leader == 0)
		return 0;
	*lifeline = ends[0];
	TEMP_FAILURE_RETRY(recv(*lifeline, &command, sizeof command, 0));
	errno = MAX(-command, 0);
	return MAX(command, -1);
}

void session_leader_release(int lifeline)
{
	send(lifeline, "", 1, MSG_NOSIGNAL);
	close(lifeline);
}
