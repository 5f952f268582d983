/* Stands in for the browser of a launch under --live: live_control WORD COMMAND [ARG...].
 * Pauses and resumes, types WORD once the command hides its input, and prints its output. */
#include <poll.h>
#include <stdio.h>

#include "cli/supervisor.h"
#include "os/clock.h"
#include "os/procfs.h"
#include "tui/terminal/transcript.h"

enum { SERVICE_MS = 10 };

static void wait_for(Control *control, CommandState state)
{
	while (control->command_state(control) != state) {
		poll(&(struct pollfd){ control->wake_fd, POLLIN, 0 }, 1, SERVICE_MS);
		control->service(control);
	}
}

static void set_paused(Control *control, pid_t command, bool paused)
{
	control->set_paused(control, paused);
	g_assert_cmpint(control->phase(control), ==, paused ? PHASE_PAUSED : PHASE_RECORDING);
	g_assert_cmpint(procfs_status_number(command, "TracerPid") == 0, ==, paused);
}

static void print_output(Control *control)
{
	g_autoptr(Transcript) transcript = transcript_new();

	transcript_fetch(transcript, control);
	for (uint64_t at = transcript_first(transcript); at < transcript_end(transcript); at++) {
		g_autofree char *line = transcript_line(transcript, at);
		printf("%d: %s\n", (int)at, line);
	}
}

int main(int argc, char **argv)
{
	g_assert(argc > 2);
	RecordOptions options = { .interval_ns = MILLISECOND, .keep_samples = true };
	g_autoptr(Pty) pty = pty_new(NULL);
	g_auto(Supervisor) supervisor = { .pty = pty };
	Control *control = &supervisor.control;
	Launch launch;

	g_assert_true(launch_prepare(&launch, argv + 2, pty, NULL));
	pty_start_draining(pty);
	g_autoptr(Recording) recording = recording_start(&options, &launch, (WaitListener){ 0 }, NULL);
	supervisor_init(&supervisor, recording, launch.pid);

	wait_for(control, COMMAND_HIDES_INPUT);
	set_paused(control, launch.pid, true);
	set_paused(control, launch.pid, false);
	g_assert_true(control->write_input(control, argv[1]) && control->write_input(control, "\r"));
	wait_for(control, COMMAND_ENDED);
	pty_stop_draining(pty);
	print_output(control);
	return supervisor_wait_for_command(&supervisor);
}
