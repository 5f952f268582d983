#include "launch/launch.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

G_DEFINE_QUARK(launch, launch_error)

G_NORETURN static void run_child(char **argv, int channel)
{
	char go = 0;

	if (TEMP_FAILURE_RETRY(read(channel, &go, 1)) == 1) {
		execvp(argv[0], argv);
		int reason = errno;
		send(channel, &reason, sizeof reason, MSG_NOSIGNAL);
	}
	_exit(EXIT_FAILURE);
}

bool launch_prepare(Launch *launch, char **argv, Pty *pty, GError **error)
{
	int ends[2] = { -1, -1 };
	bool connected = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0;
	pid_t pid = !connected ? -1 : pty ? pty_fork(pty) : fork();
	int reason = errno;

	if (pid == 0) {
		close(ends[0]);
		run_child(argv, ends[1]);
	}
	close(ends[1]);
	*launch = (Launch){ argv, pid, ends[0] };
	if (pid < 0) {
		close(ends[0]);
		g_set_error(error, G_FILE_ERROR, (int)g_file_error_from_errno(reason),
		            "cannot start %s: %s", argv[0], g_strerror(reason));
	}
	return pid > 0;
}

static char *explain(const char *command, int reason)
{
	bool exists = g_file_test(command, G_FILE_TEST_EXISTS), is_path = strchr(command, '/');

	if (reason == ENOENT && exists && is_path)
		return g_strdup("its interpreter or dynamic loader does not exist");
	if (reason == ENOENT && exists)
		return g_strdup_printf("command not found; for the one here, write ./%s", command);
	if (reason == ENOENT && !is_path)
		return g_strdup("command not found");
	return g_strdup(g_strerror(g_file_test(command, G_FILE_TEST_IS_DIR) ? EISDIR : reason));
}

bool launch_execute(Launch *launch, GError **error)
{
	int reason = 0;

	send(launch->channel, "", 1, MSG_NOSIGNAL);
	/* A successful exec closes the other end. */
	bool failed = TEMP_FAILURE_RETRY(read(launch->channel, &reason, sizeof reason)) > 0;
	close(launch->channel);
	launch->channel = -1;
	if (failed) {
		g_autofree char *why = explain(launch->argv[0], reason);
		g_set_error(error, LAUNCH_ERROR, reason, "cannot run %s: %s", launch->argv[0], why);
	}
	return !failed;
}

void launch_abandon(Launch *launch)
{
	if (launch->channel >= 0)
		close(launch->channel);
	launch->channel = -1;
	TEMP_FAILURE_RETRY(waitpid(launch->pid, NULL, 0));
}
