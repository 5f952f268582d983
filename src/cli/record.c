/* cgattach -p PID, and cgattach -- COMMAND. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/read_options.h"
#include "cli/record_options.h"
#include "cli/relay.h"
#include "cli/signals.h"
#include "cli/supervisor.h"
#include "cli/view.h"
#include "os/clock.h"
#include "profile/file/reader.h"
#include "report/brief.h"
#include "tui/browser.h"

#define VERSION "0.1.0"

static void announce(const RecordOptions *options)
{
	double rate_hz = (double)SECOND / (double)options->interval_ns;

	if (options->paused)
		cli_say("attached to process %d, paused; `cgattach ctl %d resume` begins", options->pid,
		        options->pid);
	else
		cli_say("attached to process %d, sampling at %.6g Hz%s; Ctrl-C ends", options->pid, rate_hz,
		        options->delay_ns > 0 ? " after the delay" : "");
}

static void show(const Profile *profile, bool browse)
{
	if (browse && profile->samples->len > 0)
		view_profile(profile, &filter_default);
	brief_write(stderr, profile);
}

/* Shows the profile as it is read back from its file, which also proves that the file is good. */
static bool present(const Supervisor *supervisor, bool browse, GError **error)
{
	Collector *collector = supervisor->recording->collector;
	g_autofree char *path = collector_path(collector);
	if (!path) {
		show(collector_lock(collector, &(uint32_t){ 0 }), browse);
		collector_unlock(collector);
		return true;
	}
	g_autoptr(Profile) profile = profile_read(path, error);
	g_autofree char *quoted = g_shell_quote(path);
	if (!profile)
		return false;

	show(profile, browse);
	if (strcmp(path, DEFAULT_PROFILE) == 0)
		cli_say("saved %s; browse it with: cgattach view", path);
	else
		cli_say("saved %s; browse it with: cgattach view %s", path, quoted);
	return true;
}

/* A probe's pattern that matched nothing fails the run, after the profile was shown: its samples
 * are still good. The summary says why a program got no probes, so under --quiet this says it. */
static int check_patterns(const Recording *recording, const RecordArguments *arguments, int status)
{
	const char *complaint = recording->complaint, *refusal = probing_refusal(recording->probing);

	if (complaint || (refusal && arguments->quiet))
		cli_say("%s", complaint ? complaint : refusal);
	return complaint ? EXIT_OWN_FAILURE : status;
}

static int run_attach(RecordArguments *arguments)
{
	g_autoptr(GError) error = NULL;
	g_auto(Supervisor) supervisor = { 0 };
	bool browse = !arguments->no_tui && view_is_possible();

	arguments->record.keep_samples |= browse;

	signals_catch();
	supervisor.progress.options = arguments->quiet ? NULL : &arguments->record;
	g_autoptr(Recording) recording =
	    recording_start(&arguments->record, NULL, supervisor_listener(&supervisor), &error);

	progress_erase(&supervisor.progress);
	supervisor.progress.options = NULL;
	if (!recording)
		return cli_fail(error);
	supervisor_init(&supervisor, recording, 0);
	if (browse && !browser_run(&supervisor.control, &filter_default, filter_parse_text, &error)) {
		cli_say("%s; recording without the browser", error->message);
		g_clear_error(&error);
		browse = false;
	}
	if (!browse) {
		if (!arguments->quiet) {
			announce(&arguments->record);
			supervisor.progress.options = &arguments->record;
		}
		supervisor_run(&supervisor);
	}
	return recording_finish(recording, &error) &&
	               (arguments->quiet || present(&supervisor, false, &error))
	           ? check_patterns(recording, arguments, 0)
	           : cli_fail(error);
}

static int fail_to_launch(const GError *error)
{
	cli_fail(error);
	if (error->domain != LAUNCH_ERROR)
		return EXIT_OWN_FAILURE;
	return error->code == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE;
}

static int follow_command(Supervisor *supervisor, const RecordArguments *arguments)
{
	g_autoptr(GError) error = NULL;

	supervisor->progress =
	    (Progress){ arguments->quiet ? NULL : &arguments->record, .in_title = true };
	supervisor_run(supervisor);
	bool saved = recording_finish(supervisor->recording, &error);
	if (!saved)
		cli_fail(error);
	if (recording_command_runs(supervisor->recording))
		cli_say("the recording has ended; waiting for %s", arguments->command[0]);
	int status = supervisor_wait_for_command(supervisor);
	if (!saved)
		return EXIT_OWN_FAILURE;
	bool browse = !arguments->no_tui && view_is_possible();
	return arguments->quiet || present(supervisor, browse, &error) ? status : cli_fail(error);
}

static int follow_command_live(Supervisor *supervisor, const RecordArguments *arguments)
{
	g_autoptr(GError) error = NULL;
	uint64_t printed = 0;

	supervisor->browsing = true;
	if (!browser_run(&supervisor->control, &filter_default, filter_parse_text, &error)) {
		cli_say("%s; recording without the browser", error->message);
		g_clear_error(&error);
		supervisor_end_browsing(supervisor);
		relay_run(supervisor, &printed);
	}
	bool saved = recording_finish(supervisor->recording, &error);
	relay_print_backlog(supervisor, &printed);
	saved = saved && present(supervisor, false, &error);
	if (!saved)
		cli_fail(error);
	supervisor_end_browsing(supervisor);
	if (recording_command_runs(supervisor->recording))
		cli_say("%s (process %d) runs on unrecorded in this terminal; Ctrl-C now goes to it",
		        arguments->command[0], supervisor->command);
	relay_run(supervisor, &printed);
	int status = supervisor_wait_for_command(supervisor);
	return saved ? status : EXIT_OWN_FAILURE;
}

static int run_launch(RecordArguments *arguments)
{
	g_autoptr(GError) error = NULL;
	bool live = arguments->live && pty_has_terminal();
	g_autoptr(Pty) pty = live ? pty_new(&error) : NULL;
	g_auto(Supervisor) supervisor = { .pty = pty };
	Launch launch;

	arguments->record.keep_samples |= live;
	if (arguments->live && !live)
		cli_say("--live needs a terminal; recording without the browser");
	if (error || !launch_prepare(&launch, arguments->command, pty, &error))
		return cli_fail(error);
	supervisor.group_signals = group_signals_start();
	signals_catch();
	if (live)
		pty_start_draining(pty);
	g_autoptr(Recording) recording =
	    recording_start(&arguments->record, &launch, supervisor_listener(&supervisor), &error);
	if (!recording)
		return fail_to_launch(error);
	supervisor_init(&supervisor, recording, launch.pid);
	int status = (live ? follow_command_live : follow_command)(&supervisor, arguments);

	/* A shell leaves a loop at Ctrl-C only if the command died of it. */
	if (supervisor.ctrl_c_typed && status == EXIT_SIGNALLED + SIGINT) {
		signal(SIGINT, SIG_DFL);
		raise(SIGINT);
	}
	return check_patterns(recording, arguments, status);
}

/* Opens /dev/null in place of a closed standard stream, or one of our own files would take its
 * number. A launched command still finds the stream closed. */
static void fill_closed_streams(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0)
			open("/dev/null", O_RDONLY | O_CLOEXEC);
}

int command_record(char **argv, const Command *others)
{
	g_autoptr(GError) error = NULL;
	g_auto(RecordArguments) arguments = { 0 };

	if (!record_arguments_parse(&arguments, others, argv, &error))
		return cli_fail(error);
	if (arguments.version)
		return puts("cgattach " VERSION) < 0 ? EXIT_OWN_FAILURE : 0;
	if (!recording_check(&arguments.record, &error))
		return cli_fail(error);
	fill_closed_streams();
	return arguments.command ? run_launch(&arguments) : run_attach(&arguments);
}
