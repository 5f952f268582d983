#include <locale.h>
#include <string.h>

#include "cli/command.h"

static const struct {
	const char *name;
	int (*run)(int argc, char **argv);
} commands[] = {
	{ "view", command_view },       { "report", command_report }, { "export", command_export },
	{ "compare", command_compare }, { "merge", command_merge },   { "dump", command_dump },
	{ "ctl", command_ctl },
};

int main(int argc, char **argv)
{
	/* Only the character set: reports keep the decimal point in every locale. */
	setlocale(LC_CTYPE, "");
	g_set_prgname("cgattach");
	for (size_t i = 0; argc > 1 && i < G_N_ELEMENTS(commands); i++)
		if (strcmp(argv[1], commands[i].name) == 0)
			return commands[i].run(argc - 1, argv + 1);
	return command_record(argc, argv);
}
