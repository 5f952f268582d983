#include "launch/pty.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pty.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "launch/session_leader.h"

enum {
	BACKLOG_BYTES = 1 << 20,
	CHUNK_BYTES = 4096,
	READS_TO_EMPTY = 64, /* more than a pty holds; a daemon may go on filling it */
};

struct Pty {
	int terminal, master, lifeline;
	int slave; /* held open, since the command may close its own and open /dev/tty later */
	Backlog *backlog;
	GThread *drainer;
	int stop_fd;
};

static bool is_terminal(int fd)
{
	return tcgetpgrp(fd) >= 0;
}

bool pty_has_terminal(void)
{
	return is_terminal(STDIN_FILENO) || is_terminal(STDOUT_FILENO) || is_terminal(STDERR_FILENO);
}

Pty *pty_new(GError **error)
{
	int terminal = open("/dev/tty", O_RDWR | O_CLOEXEC), master = -1, slave = -1;
	struct termios modes;
	/* In the background, the modes are those of the shell's line editor. */
	bool has_modes = tcgetpgrp(terminal) == getpgrp() && tcgetattr(terminal, &modes) == 0;

	if (terminal < 0 || openpty(&master, &slave, NULL, has_modes ? &modes : NULL, NULL) != 0) {
		int reason = errno;
		g_set_error(error, G_FILE_ERROR, (int)g_file_error_from_errno(reason),
		            "--live cannot open a terminal for the command: %s", g_strerror(reason));
		close(terminal);
		return NULL;
	}
	Pty *pty = g_new(Pty, 1);

	*pty = (Pty){ .terminal = terminal,
		          .master = master,
		          .slave = slave,
		          .lifeline = -1,
		          .backlog = backlog_new(BACKLOG_BYTES),
		          .stop_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK) };
	fcntl(master, F_SETFD, FD_CLOEXEC);
	fcntl(slave, F_SETFD, FD_CLOEXEC);
	fcntl(master, F_SETFL, O_NONBLOCK);
	pty_follow_size(pty);
	return pty;
}

void pty_free(Pty *pty)
{
	if (!pty)
		return;
	pty_hang_up(pty);
	close(pty->terminal);
	close(pty->stop_fd);
	backlog_free(pty->backlog);
	g_free(pty);
}

pid_t pty_fork(Pty *pty)
{
	bool was_terminal[] = { is_terminal(STDIN_FILENO), is_terminal(STDOUT_FILENO),
		                    is_terminal(STDERR_FILENO) };
	pid_t pid = session_leader_fork(pty->master, pty->slave, pty->terminal, &pty->lifeline);

	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
		if (pid == 0 && was_terminal[fd])
			dup2(pty->slave, fd);
		else if (pid > 0 && !was_terminal[fd] && fd != STDERR_FILENO)
			dup2(pty->terminal, fd);
	}
	return pid;
}

/* False if there was nothing to read. */
static bool drain_chunk(const Pty *pty)
{
	char chunk[CHUNK_BYTES];
	ssize_t size = read(pty->master, chunk, sizeof chunk);

	if (size > 0)
		backlog_add(pty->backlog, chunk, (size_t)size);
	return size > 0;
}

static void *drain(void *data)
{
	const Pty *pty = data;
	struct pollfd fds[] = { { pty->master, POLLIN, 0 }, { pty->stop_fd, POLLIN, 0 } };

	while (!fds[1].revents && !(fds[0].revents & POLLHUP))
		if (poll(fds, G_N_ELEMENTS(fds), -1) > 0)
			drain_chunk(pty);
	return NULL;
}

void pty_start_draining(Pty *pty)
{
	sigset_t all, before;

	/* The tracer needs SIGCHLD blocked in every thread. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	pty->drainer = g_thread_new("drainer", drain, pty);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void pty_stop_draining(Pty *pty)
{
	if (pty->drainer) {
		eventfd_write(pty->stop_fd, 1);
		g_thread_join(g_steal_pointer(&pty->drainer));
	}
	for (int reads = 0; reads < READS_TO_EMPTY && drain_chunk(pty);)
		reads++;
}

Backlog *pty_backlog(const Pty *pty)
{
	return pty->backlog;
}

int pty_fd(const Pty *pty)
{
	return pty->master;
}

void pty_follow_size(const Pty *pty)
{
	struct winsize size;

	/* The kernel signals the command only if this is a change. */
	if (ioctl(pty->terminal, TIOCGWINSZ, &size) == 0)
		ioctl(pty->master, TIOCSWINSZ, &size);
}

bool pty_hides_input(const Pty *pty)
{
	struct termios modes;

	return tcgetattr(pty->master, &modes) == 0 && (modes.c_lflag & (ICANON | ECHO)) == ICANON;
}

void pty_hang_up(Pty *pty)
{
	if (pty->master < 0)
		return;
	if (pty->drainer)
		pty_stop_draining(pty);
	close(pty->slave);
	close(pty->master);
	pty->master = -1;
	if (pty->lifeline >= 0)
		session_leader_release(pty->lifeline);
}
