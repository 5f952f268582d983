#include <locale.h>
#include <string.h>

#include "analysis/near.h"
#include "cli/command.h"

static const struct {
	const char *name;
	int (*run)(char **argv);
} commands[] = {
	{ "view", command_view },       { "report", command_report }, { "export", command_export },
	{ "compare", command_compare }, { "merge", command_merge },   { "dump", command_dump },
	{ "ctl", command_ctl },
};

/* Says so if it is. The name of a program is rather a launch without its `--`. */
static bool is_mistyped(const char *word)
{
	const char *names[G_N_ELEMENTS(commands) + 1] = { NULL };
	g_autofree char *program = g_find_program_in_path(word);

	for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
		names[i] = commands[i].name;
	const char *near = program ? NULL : near_word(names, word);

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
	g_set_prgname("cgattach");
	for (size_t i = 0; argc > 1 && i < G_N_ELEMENTS(commands); i++)
		if (strcmp(argv[1], commands[i].name) == 0)
			return commands[i].run(argv + 1);
	return argc > 1 && argv[1][0] != '-' && is_mistyped(argv[1]) ? EXIT_OWN_FAILURE
	                                                             : command_record(argv);
}
