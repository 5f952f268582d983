/* Pauses and resumes a recording many times, without the cost of a `cgattach ctl` for each.
 * usage: toggle PID ROUNDS */
#include <stdio.h>
#include <stdlib.h>

#include "record/ctl_socket.h"

static bool ask(pid_t pid, const char *request, const char *expected)
{
	g_autoptr(GError) error = NULL;
	g_autofree char *answer = ctl_socket_ask(pid, request, &error);

	if (answer && g_str_has_prefix(answer, expected))
		return true;
	fprintf(stderr, "%s: %s\n", request, answer ? answer : error->message);
	return false;
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	pid_t pid = (pid_t)strtol(argv[1], NULL, 10);
	for (long rounds = strtol(argv[2], NULL, 10); rounds > 0; rounds--)
		if (!ask(pid, "pause", "paused") || !ask(pid, "resume", "recording"))
			return 1;
	return 0;
}
