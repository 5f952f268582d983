/* The command line of a recording. */
#pragma once

#include "cli/command.h"
#include "record/options.h"

typedef struct {
	RecordOptions record; /* its strings belong to this */
	char *output;
	char **debug_directories;
	char **command; /* points into argv; NULL for an attach */
	bool no_tui, live, quiet;
	bool version;
} RecordArguments;

/* --help prints, with the `others` commands if that is not NULL, and exits. */
bool record_arguments_parse(RecordArguments *arguments, const Command *others, char **argv,
                            GError **error);
void record_arguments_clear(RecordArguments *arguments);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RecordArguments, record_arguments_clear)
