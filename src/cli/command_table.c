#include "cli/command_table.h"

#include <string.h>

#include "cli/command.h"
#include "text/suggest.h"

static const Command commands[] = {
	{ "view", command_view },       { "report", command_report }, { "export", command_export },
	{ "compare", command_compare }, { "merge", command_merge },   { "dump", command_dump },
	{ "ctl", command_ctl },
};

const Command *command_table_find(const char *name)
{
	for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
		if (strcmp(name, commands[i].name) == 0)
			return &commands[i];
	return NULL;
}

/* The name of a program is rather a launch without its `--`. */
bool command_table_say_if_mistyped(const char *word)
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
