/* cgattach ctl PID pause|resume|status */
#include <stdio.h>

#include "cli/command.h"
#include "record/ctl_socket.h"
#include "text/text.h"

static char *ask(char **argv, GError **error)
{
	static const char *const requests[] = { "pause", "resume", "status", NULL };
	g_autoptr(GOptionContext) context = g_option_context_new("PID pause|resume|status");
	g_auto(GStrv) words = g_strdupv(argv);
	pid_t pid = 0;

	g_set_prgname("cgattach ctl");
	g_option_context_set_summary(context,
	                             "Control a recording. PID is its target's or its own.\n\n"
	                             "  cgattach ctl 1234 pause    let the target go, for now\n"
	                             "  cgattach ctl 1234 resume   collect again");
	if (!cli_parse_options(context, &words, error))
		return NULL;
	if (g_strv_length(words) != 3 || !g_strv_contains(requests, words[2])) {
		cli_reject(error, "usage: cgattach ctl PID pause|resume|status");
		return NULL;
	}
	return cli_parse_pid(words[1], &pid, error) ? remote_ask(pid, words[2], error) : NULL;
}

int command_ctl(char **argv)
{
	g_autoptr(GError) error = NULL;
	g_autofree char *answer = ask(argv, &error);
	if (!answer)
		return cli_fail(error);
	g_autofree char *printable = text_printable(answer);

	puts(printable);
	return 0;
}
