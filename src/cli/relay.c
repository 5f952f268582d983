#include "cli/relay.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>

#include "cli/command.h"

enum { POLL_MS = 20, CHUNK_BYTES = 4096, PROMPT_MAX_BYTES = 1024 };

typedef struct {
	Supervisor *supervisor;
	int master;
	GByteArray *typed; /* input that the command has no room for yet */
	struct termios shell_modes;
	bool raw, gone;
} Relay;

static void print(const char *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t written = write(STDOUT_FILENO, bytes + done, size - done);
		if (written < 0 && errno == EAGAIN)
			poll(&(struct pollfd){ STDOUT_FILENO, POLLOUT, 0 }, 1, -1);
		else if (written < 0 && errno != EINTR)
			return;
		done += (size_t)MAX(written, 0);
	}
}

static size_t without_prompt(const char *bytes, size_t size)
{
	size_t whole = size;

	while (whole > 0 && bytes[whole - 1] != '\n')
		whole--;
	return size - whole <= PROMPT_MAX_BYTES ? whole : size;
}

void relay_print_backlog(Supervisor *supervisor, uint64_t *offset)
{
	bool runs = recording_command_runs(supervisor->recording);
	uint64_t end = *offset;
	size_t size = 0;

	pty_stop_draining(supervisor->pty);
	g_autoptr(GBytes) kept = backlog_read(pty_backlog(supervisor->pty), &end);
	const char *bytes = g_bytes_get_data(kept, &size);
	size_t printed = runs ? without_prompt(bytes, size) : size;

	print(bytes, printed);
	if (printed > 0 && bytes[printed - 1] != '\n')
		print("\n", 1);
	if (size < end - *offset)
		cli_say("the first %" PRIu64 " bytes of the command's output were not kept", end - size);
	*offset = end - (size - printed);
}

static void print_rest(Pty *pty, uint64_t *offset)
{
	pty_stop_draining(pty);
	g_autoptr(GBytes) rest = backlog_read(pty_backlog(pty), offset);

	print(g_bytes_get_data(rest, NULL), g_bytes_get_size(rest));
}

static bool in_foreground(void)
{
	return tcgetpgrp(STDIN_FILENO) == getpgrp();
}

static void take_terminal(Relay *relay)
{
	/* A shell that has taken the terminal has set the modes that it wants. */
	relay->raw = relay->raw && in_foreground();
	if (relay->raw || !in_foreground() || tcgetattr(STDIN_FILENO, &relay->shell_modes) != 0)
		return;
	struct termios modes = relay->shell_modes;

	cfmakeraw(&modes);
	relay->raw = tcsetattr(STDIN_FILENO, TCSANOW, &modes) == 0;
}

static void release_terminal(Relay *relay)
{
	if (relay->raw && in_foreground())
		tcsetattr(STDIN_FILENO, TCSANOW, &relay->shell_modes);
	relay->raw = false;
}

static void suspend(Relay *relay)
{
	release_terminal(relay);
	relay->supervisor->control.suspend(&relay->supervisor->control);
}

/* Whether Ctrl-Z was typed at the command. We must act on it: the command's process group is
 * orphaned, so the kernel would drop its SIGTSTP. */
static bool asks_to_suspend(const Relay *relay, guint8 typed)
{
	struct termios modes;

	return tcgetattr(relay->master, &modes) == 0 && (modes.c_lflag & ISIG) &&
	       typed != _POSIX_VDISABLE && typed == modes.c_cc[VSUSP] &&
	       tcgetpgrp(relay->master) == relay->supervisor->command;
}

static void read_input(Relay *relay)
{
	guint8 chunk[CHUNK_BYTES];
	ssize_t size = read(STDIN_FILENO, chunk, sizeof chunk);
	bool suspends = size > 0 && asks_to_suspend(relay, chunk[size - 1]);

	if (size > 0)
		g_byte_array_append(relay->typed, chunk, (guint)(size - suspends));
	if (suspends)
		suspend(relay);
}

static void exchange(Relay *relay)
{
	GByteArray *typed = relay->typed;
	struct pollfd fds[] = {
		{ STDIN_FILENO, relay->raw && typed->len == 0 ? POLLIN : 0, 0 },
		{ relay->master, typed->len > 0 ? POLLIN | POLLOUT : POLLIN, 0 },
		{ relay->supervisor->control.wake_fd, POLLIN, 0 },
	};
	char chunk[CHUNK_BYTES];
	ssize_t size = 0;

	if (poll(fds, G_N_ELEMENTS(fds), POLL_MS) <= 0)
		return;
	relay->gone = (fds[0].revents | fds[1].revents) & (POLLHUP | POLLERR | POLLNVAL);
	if (fds[1].revents & POLLIN && (size = read(relay->master, chunk, sizeof chunk)) > 0)
		print(chunk, (size_t)size);
	if (fds[1].revents & POLLOUT && (size = write(relay->master, typed->data, typed->len)) > 0)
		g_byte_array_remove_range(typed, 0, (guint)size);
	if (fds[0].revents & POLLIN)
		read_input(relay);
}

void relay_run(Supervisor *supervisor, uint64_t *offset)
{
	g_autoptr(GByteArray) typed = g_byte_array_new();
	Relay relay = { .supervisor = supervisor, .master = pty_fd(supervisor->pty), .typed = typed };
	sigset_t job_control, before;

	sigemptyset(&job_control);
	sigaddset(&job_control, SIGTTOU);
	sigaddset(&job_control, SIGTTIN);
	pthread_sigmask(SIG_BLOCK, &job_control, &before);
	print_rest(supervisor->pty, offset);
	while (!relay.gone && recording_command_runs(supervisor->recording)) {
		take_terminal(&relay);
		if (supervisor->control.service(&supervisor->control) == CONTROL_SUSPEND)
			suspend(&relay);
		else
			exchange(&relay);
	}
	print_rest(supervisor->pty, offset);
	release_terminal(&relay);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (relay.gone)
		pty_hang_up(supervisor->pty);
}
