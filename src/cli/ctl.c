/* cgattach ctl PID pause|resume|status */
#include <stdio.h>

#include "cli/command.h"
#include "record/ctl_socket.h"
#include "text/choices.h"
#include "text/text.h"

static const Usage usage = { "PID pause|resume|status",
	                         .summary = "Control a recording. PID is its target's or its own.\n\n"
	                                    "  cgattach ctl 1234 pause    let the target go, for now\n"
	                                    "  cgattach ctl 1234 resume   collect again" };

static const char *request_name(size_t index)
{
	return (const char *[]){ "pause", "resume", "status", NULL }[index];
}

static const Choices requests = { "ctl", "request", request_name };

int command_ctl(char **argv)
{
	g_autoptr(GOptionContext) context = cli_context_new(argv[0], &usage, NULL, NULL);
	g_auto(GStrv) words = g_strdupv(argv);
	g_autoptr(GError) error = NULL;
	pid_t pid = 0;

	if (cli_parse_options(context, &words, &error) && g_strv_length(words) != 3)
		cli_reject(&error, "usage: cgattach ctl %s", usage.operands);
	if (error || choices_find(&requests, words[2], &error) < 0 ||
	    !cli_parse_pid(words[1], &pid, &error))
		return cli_fail(error);
	g_autofree char *answer = ctl_socket_ask(pid, words[2], &error);
	if (!answer)
		return cli_fail(error);
	g_autofree char *printable = text_printable(answer);

	puts(printable);
	return 0;
}
