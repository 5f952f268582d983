#include "tui/terminal/editor.h"

#include <signal.h>
#include <sys/wait.h>

enum { NOT_FOUND_STATUS = 127 };

static void unblock_signals(void *data G_GNUC_UNUSED)
{
	sigset_t none;

	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
}

GPid editor_start(const char *path, uint32_t line, GError **error)
{
	/* The variable is shell text. The path is from the target, so it is only ever an argument, and
	 * being absolute it cannot pass for an option. */
	static const char script[] = "eval \"exec ${VISUAL:-${EDITOR:-vi}}\" '\"$@\"'";
	g_autofree char *whole_path = g_canonicalize_filename(path, NULL);
	g_autofree char *position = g_strdup_printf("+%u", MAX(line, 1));
	const char *argv[] = { "/bin/sh", "-c", script, "sh", position, whole_path, NULL };
	GPid editor = 0;

	g_spawn_async_with_pipes_and_fds(
	    NULL, argv, NULL, G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_CHILD_INHERITS_STDIN, unblock_signals,
	    NULL, -1, -1, -1, NULL, NULL, 0, &editor, NULL, NULL, NULL, error);
	return editor;
}

bool editor_has_ended(GPid editor, char **message)
{
	int status = 0;

	if (waitpid(editor, &status, WNOHANG) == 0)
		return false;
	if (status != 0) {
		g_free(*message);
		*message = g_strdup(WIFEXITED(status) && WEXITSTATUS(status) == NOT_FOUND_STATUS
		                        ? "The editor was not found; set EDITOR."
		                        : "The editor failed.");
	}
	return true;
}
