/* The table of commands, and the choice among them. */
#include <locale.h>
#include <string.h>

#include "cli/command.h"
#include "text/suggest.h"

static const Command commands[] = {
	{ "view", command_view, "[FILE]", "browse a saved profile" },
	{ "report", command_report, "[FILE]", "print one as text, CSV or JSON" },
	{ "export", command_export, "[FILE]", "convert one for other tools" },
	{ "compare", command_compare, "BEFORE... --vs AFTER...",
	  "tell whether a change is real, and where it is" },
	{ "merge", command_merge, "FILE... -o OUT", "sum many runs or hosts into one" },
	{ "dump", command_dump, "-p PID", "print every thread's stack, once" },
	{ "ctl", command_ctl, "PID pause|resume|status", "control a recording" },
	{ .name = NULL },
};

/* Returns whether `word` was meant for a command, having printed advice if so. A word that names a
 * program is more likely a launch without its `--`, and recording has advice for that. */
static bool say_if_mistyped(const char *word)
{
	const char *names[G_N_ELEMENTS(commands)];
	g_autofree char *program = g_find_program_in_path(word);

	for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
		names[i] = commands[i].name;
	const char *near = program ? NULL : suggest_word(names, word);

	if (strcmp(word, "record") == 0 || strcmp(word, "attach") == 0)
		cli_say("recording needs no command: leave out '%s'", word);
	else if (strcmp(word, "help") == 0 || strcmp(word, "version") == 0)
		cli_say("unknown command '%s'; did you mean --%s?", word, word);
	else if (near)
		cli_say("unknown command '%s'; did you mean '%s'?", word, near);
	else
		return false;
	return true;
}

int main(int argc, char **argv)
{
	/* Only the character set: reports keep the decimal point in every locale. */
	setlocale(LC_CTYPE, "");
	const char *word = argc > 1 && argv[1][0] != '-' ? argv[1] : NULL;

	for (const Command *command = commands; word && command->name; command++)
		if (strcmp(word, command->name) == 0)
			return command->run(argv + 1);
	return word && say_if_mistyped(word) ? EXIT_OWN_FAILURE : command_record(argv, commands);
}
