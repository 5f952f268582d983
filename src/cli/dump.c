/* cgattach dump -p PID */
#include <stdio.h>

#include "cli/command.h"
#include "cli/output.h"
#include "cli/signals.h"
#include "cli/supervisor.h"
#include "os/clock.h"
#include "report/stack_dump.h"

static const Usage usage = { "-p PID",
	                         .summary = "Print every thread's stack, once, waking no sleeper.\n\n"
	                                    "  cgattach dump -p 1234" };

static bool parse(RecordOptions *options, gboolean *native, char **argv, GError **error)
{
	g_autofree char *pid = NULL;
	gboolean children = FALSE;
	const GOptionEntry entries[] = {
		{ "pid", 'p', 0, G_OPTION_ARG_FILENAME, &pid, "The process", "PID" },
		{ "children", 0, 0, G_OPTION_ARG_NONE, &children, "Its descendants too", NULL },
		{ "native", 0, 0, G_OPTION_ARG_NONE, native,
		  "Native frames only, such as an interpreter's own", NULL },
		{ 0 },
	};
	g_autoptr(GOptionContext) context = cli_context_new(argv[0], &usage, entries, NULL);
	g_auto(GStrv) words = g_strdupv(argv);

	if (!cli_parse_options(context, &words, error))
		return false;
	if (!pid || words[1])
		return cli_reject(error, "usage: cgattach dump -p PID");
	options->children = children;
	return cli_parse_pid(pid, &options->pid, error);
}

int command_dump(char **argv)
{
	g_autoptr(GError) error = NULL;
	g_auto(Supervisor) supervisor = { 0 };
	RecordOptions options = { .interval_ns = 2 * MILLISECOND, .once = true, .keep_samples = true };
	uint32_t generation = 0;
	gboolean native = FALSE;

	if (!parse(&options, &native, argv, &error))
		return cli_fail(error);
	signals_catch();
	g_autoptr(Recording) recording = recording_start(&options, NULL, (WaitListener){ 0 }, &error);
	if (!recording)
		return cli_fail(error);
	supervisor_init(&supervisor, recording, 0);
	supervisor_run(&supervisor);
	if (!recording_finish(recording, &error))
		return cli_fail(error);

	const Profile *profile = collector_lock(recording->collector, &generation);
	stack_dump_write(stdout, profile, native);
	for (guint i = 0; i < profile->notes->len; i++)
		cli_say("%s", (const char *)g_ptr_array_index(profile->notes, i));
	collector_unlock(recording->collector);
	return output_close(stdout, NULL);
}
