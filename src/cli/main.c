#include <locale.h>

#include "cli/command.h"
#include "cli/command_table.h"

int main(int argc, char **argv)
{
	/* Only the character set: reports keep the decimal point in every locale. */
	setlocale(LC_CTYPE, "");
	g_set_prgname("cgattach");
	const char *word = argc > 1 && argv[1][0] != '-' ? argv[1] : NULL;
	const Command *command = word ? command_table_find(word) : NULL;

	if (command)
		return command->run(argv + 1);
	return word && command_table_say_if_mistyped(word) ? EXIT_OWN_FAILURE : command_record(argv);
}
