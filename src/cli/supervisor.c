#include "cli/supervisor.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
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

/* A launched command decides for itself what Ctrl-C means, and we record until it ends.
 * Returns false if the signal was meant for the browser instead. */
static bool pass_on(Supervisor *supervisor, CaughtSignal caught)
{
	bool is_key = caught.number == SIGINT || caught.number == SIGQUIT;
	bool to_job = group_signals_got(&supervisor->group_signals, caught.number);

	supervisor->ctrl_c_typed |= caught.number == SIGINT && !caught.from_process;
	if (supervisor->browsing &&
	    ((is_key && !caught.from_process) || !recording_command_runs(supervisor->recording)))
		return false;
	supervisor->told_to_end |= is_key || caught.number == SIGTERM || caught.number == SIGHUP;
	bool command_got_it = to_job && getpgid(supervisor->command) == getpgrp();
	/* A command on a pty is outside our job, so a signal to the job goes to the command's group. */
	bool to_group =
	    to_job && supervisor->pty && getpgid(supervisor->command) == supervisor->command;
	if (!command_got_it && recording_command_runs(supervisor->recording))
		kill(to_group ? -supervisor->command : supervisor->command, caught.number);
	return true;
}

static ControlEvent take_signals(Supervisor *supervisor)
{
	for (CaughtSignal caught; (caught = signals_next()).kind != SIGNAL_NONE;) {
		if (caught.kind == SIGNAL_SUSPEND)
			return CONTROL_SUSPEND;
		if (!supervisor->command || !pass_on(supervisor, caught))
			return CONTROL_QUIT;
	}
	bool has_terminal = tcgetpgrp(STDIN_FILENO) == getpgrp();
	return has_terminal && recording_command_is_suspended(supervisor->recording) ? CONTROL_SUSPEND
	                                                                             : CONTROL_NOTHING;
}

static ControlEvent service(Control *control)
{
	Supervisor *supervisor = supervisor_of(control);

	recording_service(supervisor->recording);
	if (supervisor->pty)
		pty_follow_size(supervisor->pty);
	ControlEvent event = take_signals(supervisor);
	if (event != CONTROL_NOTHING)
		return event;
	if (supervisor->recording->error ||
	    (supervisor->told_to_end && !recording_command_runs(supervisor->recording)))
		return CONTROL_QUIT;
	return collector_take_news(supervisor->recording->collector) ? CONTROL_NEWS : CONTROL_NOTHING;
}

/* Job control does not reach a command on a pty, and the kernel drops a SIGTSTP to its orphaned
 * process group, so the command is stopped with SIGSTOP. */
static void suspend(Control *control)
{
	Supervisor *supervisor = supervisor_of(control);

	progress_erase(&supervisor->progress);
	recording_set_suspended(supervisor->recording, true);
	bool stops_command = supervisor->pty && recording_command_runs(supervisor->recording) &&
	                     killpg(supervisor->command, SIGSTOP) == 0;
	signals_suspend();
	if (stops_command)
		killpg(supervisor->command, SIGCONT);
	recording_set_suspended(supervisor->recording, false);
}

static ControlPhase phase(Control *control)
{
	return recording_phase(supervisor_of(control)->recording);
}

static const Profile *lock(Control *control, uint32_t *generation)
{
	return collector_lock(supervisor_of(control)->recording->collector, generation);
}

static void unlock(Control *control)
{
	collector_unlock(supervisor_of(control)->recording->collector);
}

static void set_paused(Control *control, bool paused)
{
	recording_set_paused(supervisor_of(control)->recording, paused);
}

static bool set_probed(Control *control, const ProbeTarget *target, bool probed, GError **error)
{
	return recording_set_probed(supervisor_of(control)->recording, target, probed, error);
}

static char *activity(Control *control)
{
	return probing_activity(supervisor_of(control)->recording->probing);
}

static void show_wait(void *context, const char *text)
{
	Supervisor *supervisor = context;

	if (supervisor->control.show_activity)
		supervisor->control.show_activity(supervisor->control.viewer, text);
	else
		progress_show_activity(&supervisor->progress, text);
}

WaitListener supervisor_listener(Supervisor *supervisor)
{
	return (WaitListener){ show_wait, supervisor };
}

static CommandState command_state(Control *control)
{
	if (!recording_command_runs(supervisor_of(control)->recording))
		return COMMAND_ENDED;
	return pty_hides_input(supervisor_of(control)->pty) ? COMMAND_HIDES_INPUT : COMMAND_RUNS;
}

static GBytes *read_output(Control *control, uint64_t *offset)
{
	return backlog_read(pty_backlog(supervisor_of(control)->pty), offset);
}

static bool write_input(Control *control, const char *text)
{
	return write(pty_fd(supervisor_of(control)->pty), text, strlen(text)) == (ssize_t)strlen(text);
}

void supervisor_init(Supervisor *supervisor, Recording *recording, pid_t command)
{
	struct epoll_event readable = { .events = EPOLLIN };
	int fd = epoll_create1(EPOLL_CLOEXEC);

	epoll_ctl(fd, EPOLL_CTL_ADD, signals_catch(), &readable);
	epoll_ctl(fd, EPOLL_CTL_ADD, recording->poll_fd, &readable);
	supervisor->control = (Control){
		.wake_fd = fd,
		.service = service,
		.suspend = suspend,
		.phase = phase,
		.lock = lock,
		.unlock = unlock,
		.set_paused = set_paused,
		.set_probed = set_probed,
		.activity = activity,
		.command_state = supervisor->pty ? command_state : NULL,
		.read_output = supervisor->pty ? read_output : NULL,
		.write_input = supervisor->pty ? write_input : NULL,
	};
	supervisor->recording = recording;
	supervisor->command = command;
}

void supervisor_clear(Supervisor *supervisor)
{
	group_signals_stop(&supervisor->group_signals);
	if (supervisor->recording)
		close(supervisor->control.wake_fd);
}

void supervisor_end_browsing(Supervisor *supervisor)
{
	while (take_signals(supervisor) == CONTROL_QUIT)
		continue;
	supervisor->browsing = false;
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
	                         wait_and_obey(supervisor, timeout_ms);) {
		timeout_ms = recording_service(supervisor->recording);
		timeout_ms = MIN(timeout_ms, PROGRESS_PERIOD_MS);
		g_autofree char *warning = probing_take_warning(supervisor->recording->probing);
		if (warning && recording_phase(supervisor->recording) != PHASE_SAVED) {
			progress_erase(&supervisor->progress);
			cli_say("%s", warning);
		}
		progress_show(&supervisor->progress, supervisor->recording);
	}
	progress_erase(&supervisor->progress);
}

int supervisor_wait_for_command(Supervisor *supervisor)
{
	while (recording_command_runs(supervisor->recording)) {
		recording_service(supervisor->recording);
		wait_and_obey(supervisor, COMMAND_POLL_MS);
	}
	take_signals(supervisor); /* a Ctrl-C that ended the command may not have been read yet */
	int status = supervisor->recording->target.outcome.wait_status;

	return WIFSIGNALED(status) ? EXIT_SIGNALLED + WTERMSIG(status) : WEXITSTATUS(status);
}
