#include "cli/child_recording.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/signals.h"
#include "text/text.h"

enum { POLL_MS = 20, KEPT_BYTES = 4096, KEPT_LINES = 20 };

/* A file, since a pipe would make the command wait for us. */
static int open_scratch(GError **error)
{
	g_autofree char *path = NULL;
	int fd = *error ? -1 : g_file_open_tmp("cgattach-XXXXXX", &path, error);

	if (fd >= 0) {
		unlink(path);
		fcntl(fd, F_SETFL, O_APPEND);
	}
	return fd;
}

static off_t start_of_tail(int fd)
{
	return MAX(lseek(fd, 0, SEEK_END) - KEPT_BYTES, 0);
}

static void obey_signals(ChildRecording *child, GPid pid)
{
	for (CaughtSignal caught; (caught = signals_next()).kind != SIGNAL_NONE;) {
		if (caught.kind == SIGNAL_SUSPEND) {
			/* The terminal told the recorder too. If we stopped first, `fg` could come before
			 * the recorder's stop, which nothing would then end. */
			if (pid && !caught.from_process)
				waitid(P_PID, (id_t)pid, &(siginfo_t){ 0 }, WSTOPPED | WEXITED | WNOWAIT);
			signals_suspend();
			continue;
		}
		child->interrupted_by = caught.number;
		if (pid && caught.from_process)
			kill(pid, caught.number);
	}
}

/* Meanwhile frees all but the end of the output, which could otherwise fill the disk. */
static void wait_for(ChildRecording *child, GPid pid)
{
	while (waitpid(pid, &child->wait_status, WNOHANG) == 0) {
		poll(&(struct pollfd){ signals_catch(), POLLIN, 0 }, 1, POLL_MS);
		obey_signals(child, pid);
		for (size_t i = 0; i < G_N_ELEMENTS(child->outputs); i++)
			fallocate(child->outputs[i], FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0,
			          start_of_tail(child->outputs[i]));
	}
	obey_signals(child, 0);
}

/* Any such function makes GLib use fork. In posix_spawn, we would hang if Ctrl-Z stopped the child
 * before its exec. */
static void prepare_child(void *data G_GNUC_UNUSED)
{
}

/* A plain command runs without a shell, whose wait for the command would be in the profile. */
static void add_command(GStrvBuilder *builder, const char *command)
{
	g_auto(GStrv) words = NULL;
	bool is_plain = !strpbrk(command, "|&;<>()$`*?[]{}~#!\n") &&
	                g_shell_parse_argv(command, NULL, &words, NULL);
	g_autofree char *program = is_plain ? g_find_program_in_path(words[0]) : NULL;

	g_strv_builder_add(builder, "--");
	if (!program)
		g_strv_builder_add_many(builder, "/bin/sh", "-c", command, NULL);
	for (char **word = words; program && *word; word++)
		g_strv_builder_add(builder, *word);
}

ChildRecording child_recording_run(const char *command, const GPtrArray *options,
                                   const char *profile_path)
{
	ChildRecording child = { 0 };
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
	GPid pid = 0;

	g_strv_builder_add_many(builder, "/proc/self/exe", "cgattach", "--quiet", "--children", "-o",
	                        profile_path, NULL);
	for (guint i = 0; i < options->len; i++)
		g_strv_builder_add(builder, options->pdata[i]);
	add_command(builder, command);
	g_auto(GStrv) words = g_strv_builder_end(builder);

	signals_catch();
	signal(SIGCHLD, SIG_DFL); /* if SIGCHLD is ignored, there is no status to wait for */
	for (size_t i = 0; i < G_N_ELEMENTS(child.outputs); i++)
		child.outputs[i] = open_scratch(&child.error);
	obey_signals(&child, 0); /* the recorder would not get signals that came between two runs */
	if (!child.error && !child.interrupted_by &&
	    g_spawn_async_with_fds(
	        NULL, words, NULL, G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_FILE_AND_ARGV_ZERO,
	        prepare_child, NULL, &pid, -1, child.outputs[0], child.outputs[1], &child.error))
		wait_for(&child, pid);
	return child;
}

void child_recording_clear(ChildRecording *child)
{
	g_clear_error(&child->error);
	for (size_t i = 0; i < G_N_ELEMENTS(child->outputs); i++)
		if (child->outputs[i] >= 0)
			close(child->outputs[i]);
}

bool child_recording_succeeded(const ChildRecording *child)
{
	return !child->error && child->wait_status == 0 && !child->interrupted_by;
}

/* Prints the last lines of a file. False if the file is empty. */
static bool say_tail(int fd)
{
	char text[KEPT_BYTES + 1] = "";
	ssize_t size = pread(fd, text, KEPT_BYTES, start_of_tail(fd));

	for (ssize_t i = 0; i < size; i++)
		text[i] = text[i] && text[i] != '\t' ? text[i] : ' ';
	g_auto(GStrv) lines = g_strsplit(g_strchomp(text), "\n", -1);
	uint32_t count = g_strv_length(lines);

	for (uint32_t i = count - MIN(count, KEPT_LINES); i < count; i++) {
		g_autofree char *line = text_printable(g_strchomp(lines[i]));
		fprintf(stderr, "  %s\n", line);
	}
	return count > 0;
}

void child_recording_say_failure(const ChildRecording *child, const char *command, const char *name)
{
	int status = WIFEXITED(child->wait_status) ? WEXITSTATUS(child->wait_status)
	                                           : EXIT_SIGNALLED + WTERMSIG(child->wait_status);
	const char *signal_name = sigabbrev_np(status - EXIT_SIGNALLED);

	if (child->error) {
		cli_say("cannot record '%s': %s", command, child->error->message);
		return;
	}
	cli_say("the comparison stops at %s: '%s' exited with status %d%s%s%s", name, command, status,
	        signal_name ? " (SIG" : "", signal_name ? signal_name : "", signal_name ? ")" : "");
	if (!say_tail(child->outputs[1]))
		say_tail(child->outputs[0]);
}
