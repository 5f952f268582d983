#include "cli/trial.h"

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

static void obey_signals(Trial *trial, GPid pid)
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
		trial->interrupted_by = caught.number;
		if (pid && caught.from_process)
			kill(pid, caught.number);
	}
}

static void wait_for(Trial *trial, GPid pid)
{
	while (waitpid(pid, &trial->wait_status, WNOHANG) == 0) {
		poll(&(struct pollfd){ signals_catch(), POLLIN, 0 }, 1, POLL_MS);
		obey_signals(trial, pid);
		for (size_t i = 0; i < G_N_ELEMENTS(trial->outputs); i++)
			fallocate(trial->outputs[i], FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0,
			          start_of_tail(trial->outputs[i]));
	}
	obey_signals(trial, 0);
}

/* Makes GLib fork: the parent in posix_spawn cannot be woken while Ctrl-Z holds the child. */
static void prepare_child(void *data G_GNUC_UNUSED)
{
}

/* A shell that waits for the command would count as waiting, so it is left out where it can be. */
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

Trial trial_run(const char *command, char **options, const char *profile_path)
{
	Trial trial = { 0 };
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
	GPid pid = 0;

	g_strv_builder_add_many(builder, "/proc/self/exe", "cgattach", "--quiet", "--children", "-o",
	                        profile_path, NULL);
	for (; *options; options++)
		g_strv_builder_add(builder, *options);
	add_command(builder, command);
	g_auto(GStrv) words = g_strv_builder_end(builder);

	signals_catch();
	signal(SIGCHLD, SIG_DFL); /* if it is ignored, there is no status to wait for */
	for (size_t i = 0; i < G_N_ELEMENTS(trial.outputs); i++)
		trial.outputs[i] = open_scratch(&trial.error);
	obey_signals(&trial, 0); /* the recorder would not get those that came between two runs */
	if (!trial.error && !trial.interrupted_by &&
	    g_spawn_async_with_fds(
	        NULL, words, NULL, G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_FILE_AND_ARGV_ZERO,
	        prepare_child, NULL, &pid, -1, trial.outputs[0], trial.outputs[1], &trial.error))
		wait_for(&trial, pid);
	return trial;
}

void trial_clear(Trial *trial)
{
	g_clear_error(&trial->error);
	for (size_t i = 0; i < G_N_ELEMENTS(trial->outputs); i++)
		if (trial->outputs[i] >= 0)
			close(trial->outputs[i]);
}

bool trial_succeeded(const Trial *trial)
{
	return !trial->error && trial->wait_status == 0 && !trial->interrupted_by;
}

/* False if it is empty. */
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

void trial_say_failure(const Trial *trial, const char *command, const char *name)
{
	int status = WIFEXITED(trial->wait_status) ? WEXITSTATUS(trial->wait_status)
	                                           : EXIT_SIGNALLED + WTERMSIG(trial->wait_status);
	const char *signal_name = sigabbrev_np(status - EXIT_SIGNALLED);

	if (trial->error) {
		cli_say("cannot record '%s': %s", command, trial->error->message);
		return;
	}
	cli_say("the comparison stops at %s: '%s' exited with status %d%s%s%s", name, command, status,
	        signal_name ? " (SIG" : "", signal_name ? signal_name : "", signal_name ? ")" : "");
	if (!say_tail(trial->outputs[1]))
		say_tail(trial->outputs[0]);
}
