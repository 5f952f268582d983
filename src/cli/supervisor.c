#include "cli/supervisor.h"

#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/signals.h"

enum { COMMAND_POLL_MS = 10 };

static Supervisor *supervisor_of(Control *control)
{
	return (Supervisor *)(void *)((char *)control - offsetof(Supervisor, control));
}

/* A launched command decides for itself what Ctrl-C means, and we record until it ends. */
static ControlEvent take_signals(Supervisor *supervisor)
{
	int status = 0;

	for (CaughtSignal caught; (caught = signals_next()).kind != SIGNAL_NONE;) {
		if (caught.kind == SIGNAL_SUSPEND)
			return CONTROL_SUSPEND;
		if (!supervisor->command)
			return CONTROL_QUIT;
		supervisor->ctrl_c_typed |= caught.number == SIGINT && !caught.from_process;
		bool has_it = witness_saw(&supervisor->witness, caught.number) &&
		              getpgid(supervisor->command) == getpgrp();
		if (!has_it && !recording_command_ended(supervisor->recording, &status))
			kill(supervisor->command, caught.number);
	}
	bool has_terminal = tcgetpgrp(STDIN_FILENO) == getpgrp();
	return has_terminal && recording_command_is_suspended(supervisor->recording) ? CONTROL_SUSPEND
	                                                                             : CONTROL_NOTHING;
}

static ControlEvent service(Control *control)
{
	recording_service(supervisor_of(control)->recording);
	return take_signals(supervisor_of(control));
}

static void suspend(Control *control)
{
	recording_set_suspended(supervisor_of(control)->recording, true);
	signals_suspend();
	recording_set_suspended(supervisor_of(control)->recording, false);
}

static ControlPhase phase(Control *control)
{
	return recording_phase(supervisor_of(control)->recording);
}

static const Profile *lock(Control *control, uint32_t *generation)
{
	return collector_lock(recording_collector(supervisor_of(control)->recording), generation);
}

static void unlock(Control *control)
{
	collector_unlock(recording_collector(supervisor_of(control)->recording));
}

void supervisor_init(Supervisor *supervisor, Recording *recording, pid_t command)
{
	struct epoll_event readable = { .events = EPOLLIN };
	int fd = epoll_create1(EPOLL_CLOEXEC);

	epoll_ctl(fd, EPOLL_CTL_ADD, signals_catch(), &readable);
	epoll_ctl(fd, EPOLL_CTL_ADD, recording_fd(recording), &readable);
	supervisor->control = (Control){ fd, service, suspend, phase, lock, unlock };
	supervisor->recording = recording;
	supervisor->command = command;
}

void supervisor_clear(Supervisor *supervisor)
{
	witness_stop(&supervisor->witness);
	if (supervisor->recording)
		close(supervisor->control.wake_fd);
}

/* False if a signal asks to end. */
static bool wait_and_obey(Supervisor *supervisor, int timeout_ms)
{
	poll(&(struct pollfd){ supervisor->control.wake_fd, POLLIN, 0 }, 1, timeout_ms);
	ControlEvent event = take_signals(supervisor);

	if (event == CONTROL_SUSPEND)
		suspend(&supervisor->control);
	return event != CONTROL_QUIT;
}

void supervisor_run(Supervisor *supervisor)
{
	for (int timeout_ms = 0; recording_phase(supervisor->recording) != PHASE_SAVED &&
	                         wait_and_obey(supervisor, timeout_ms);)
		timeout_ms = recording_service(supervisor->recording);
}

int supervisor_wait_for_command(Supervisor *supervisor)
{
	int status = 0;

	while (!recording_command_ended(supervisor->recording, &status)) {
		recording_service(supervisor->recording);
		wait_and_obey(supervisor, COMMAND_POLL_MS);
	}
	take_signals(supervisor); /* a Ctrl-C that ended it may not have been read yet */
	return WIFSIGNALED(status) ? EXIT_SIGNALLED + WTERMSIG(status) : WEXITSTATUS(status);
}
