/* The commands that are chosen by name; recording has none. */
#pragma once

#include <stdbool.h>

typedef struct {
	const char *name;
	int (*run)(char **argv);
} Command;

/* NULL if there is none. */
const Command *command_table_find(const char *name);

/* Whether `word` was meant for a command. If so, advice has been printed. */
bool command_table_say_if_mistyped(const char *word);
