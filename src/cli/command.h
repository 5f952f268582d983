/* The commands, and what they share: parsing options and wording errors. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum {
	EXIT_OWN_FAILURE = 125,
	EXIT_CANNOT_EXECUTE = 126,
	EXIT_NOT_FOUND = 127,
	EXIT_SIGNALLED = 128
};

#define DEFAULT_PROFILE "cgattach.cgp"

/* An entry of the table in main.c. Recording has none, since it is not chosen by name. */
typedef struct {
	const char *name;
	int (*run)(char **argv);
	const char *operands, *purpose; /* for `cgattach --help` */
} Command;

/* Each command takes its own name as argv[0], and returns the exit status. `others` ends with a
 * NULL name. */
int command_record(char **argv, const Command *others);
int command_view(char **argv);
int command_report(char **argv);
int command_export(char **argv);
int command_compare(char **argv);
int command_merge(char **argv);
int command_dump(char **argv);
int command_ctl(char **argv);

/* Prints "cgattach: …" as one line on standard error, with control characters made visible. */
void cli_say(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Says what `error` says, and returns EXIT_OWN_FAILURE. */
int cli_fail(const GError *error);

/* Sets a usage error, and returns false. */
bool cli_reject(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* The texts of a command's --help. */
typedef struct {
	const char *operands;
	const char *summary, *description; /* above and below the options; the latter may be NULL */
} Usage;

/* `command` is NULL for recording, and `entries` may be NULL. Callbacks are given `data`. */
GOptionContext *cli_context_new(const char *command, const Usage *usage,
                                const GOptionEntry *entries, void *data);

/* As g_option_context_parse_strv, but also takes a value joined to its letter: -F1000. A
 * mistyped option gets a suggestion. */
bool cli_parse_options(GOptionContext *context, char ***words, GError **error);

/* NAME=~/path with the home directory put in, since shells do not expand that. Free with g_free. */
char *cli_expand_home(const char *assignment);

/* `500ms`, `2s`, `1.5m`, `1h`, `250us`, or a bare number of seconds. Errors name `option`. */
bool cli_parse_time(const char *option, const char *text, int64_t *ns, GError **error);

/* `5` or `5%`, from 0 to `most`, which may be infinite. */
bool cli_parse_percent(const char *option, const char *text, double most, double *percent,
                       GError **error);
bool cli_parse_pid(const char *text, pid_t *pid, GError **error);
