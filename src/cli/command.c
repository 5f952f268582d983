#include "cli/command.h"

#include <math.h>
#include <stdio.h>

#include "text/suggest.h"
#include "text/text.h"

#define TIME_MAX_NS 1e18

void cli_say(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	g_autofree char *message = g_strdup_vprintf(format, args);
	va_end(args);
	g_autofree char *printable = text_printable(message);
	fprintf(stderr, "cgattach: %s\n", printable);
}

int cli_fail(const GError *error)
{
	cli_say("%s", error->message);
	return EXIT_OWN_FAILURE;
}

bool cli_reject(GError **error, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	g_propagate_error(error,
	                  g_error_new_valist(G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE, format, args));
	va_end(args);
	return false;
}

/* GLib tells a context's options only through its help. */
static GStrv option_names(GOptionContext *context)
{
	g_autofree char *help = g_option_context_get_help(context, FALSE, NULL);
	g_autoptr(GRegex) option = g_regex_new("^  (?:-., )?--([a-z-]+)", G_REGEX_MULTILINE, 0, NULL);
	g_autoptr(GStrvBuilder) names = g_strv_builder_new();
	g_autoptr(GMatchInfo) match = NULL;

	for (g_regex_match(option, help, 0, &match); g_match_info_matches(match);
	     g_match_info_next(match, NULL)) {
		g_autofree char *name = g_match_info_fetch(match, 1);
		g_strv_builder_add(names, name);
	}
	return g_strv_builder_end(names);
}

/* A letter with its value attached, such as -F1000. */
static bool is_joined(const char *word)
{
	return word[0] == '-' && g_ascii_isalpha(word[1]) && word[2];
}

/* "name", of --name=value or -name. */
static char *option_name(const char *word)
{
	word += strspn(word, "-");
	return g_strndup(word, strcspn(word, "="));
}

static bool reject_option(GOptionContext *context, const char *word, GError **error)
{
	g_auto(GStrv) names = option_names(context);
	g_autofree char *name = option_name(word);
	const char *near = suggest_word((const char *const *)names, name);

	return near ? cli_reject(error, "unknown option %s; did you mean --%s?", word, near)
	            : cli_reject(error, "unknown option %s; --help lists the options", word);
}

/* Whether `word` is a long option with one dash. Taken for a letter and its value, -output would
 * write to "utput". -help works as it is. */
static bool lacks_a_dash(GOptionContext *context, const char *word)
{
	g_auto(GStrv) names = option_names(context);
	g_autofree char *name = option_name(word);

	return strcmp(name, "help") != 0 && g_strv_contains((const char *const *)names, name);
}

/* The word, as it was typed, that GLib calls unknown. Its message ends with the option, which may
 * be only the first letter of a word that cli_parse_options() split. */
static const char *find_unknown(char *const *typed, const char *complaint)
{
	const char *option = strstr(complaint, " -");

	for (; option && *typed; typed++)
		if (is_joined(*typed) ? strncmp(*typed, option + 1, 2) == 0
		                      : strcmp(*typed, option + 1) == 0)
			return *typed;
	return NULL;
}

/* The help is all ASCII, but for an ellipsis that GLib prints as "?" where the locale lacks it. */
static void print_help(const char *help)
{
	g_autoptr(GString) text = g_string_new(help);

	g_string_replace(text, "…", "...", 0);
	fputs(text->str, stdout);
}

char *cli_expand_home(const char *assignment)
{
	const char *equals = strchr(assignment, '=');

	if (!equals || (strcmp(equals, "=~") != 0 && !g_str_has_prefix(equals, "=~/")))
		return g_strdup(assignment);
	return g_strdup_printf("%.*s=%s%s", (int)(equals - assignment), assignment, g_get_home_dir(),
	                       equals + 2);
}

GOptionContext *cli_context_new(const char *command, const Usage *usage,
                                const GOptionEntry *entries, void *data)
{
	g_autofree char *name = g_strjoin(" ", "cgattach", command, NULL);
	GOptionContext *context = g_option_context_new(usage->operands);

	g_set_prgname(name);
	g_option_context_set_summary(context, usage->summary);
	g_option_context_set_description(context, usage->description);
	g_option_context_set_main_group(context, g_option_group_new(NULL, NULL, NULL, data, NULL));
	if (entries)
		g_option_context_add_main_entries(context, entries, NULL);
	return context;
}

bool cli_parse_options(GOptionContext *context, char ***words, GError **error)
{
	g_autoptr(GStrvBuilder) split = g_strv_builder_new();
	g_autoptr(GError) failure = NULL;
	bool are_options = true;

	for (char **at = *words; *at; at++) {
		const char *word = *at;
		are_options = are_options && strcmp(word, "--") != 0;
		if (are_options && is_joined(word)) {
			if (lacks_a_dash(context, word))
				return reject_option(context, word, error);
			g_strv_builder_add(split, (char[]){ '-', word[1], '\0' });
			word += word[2] == '=' ? 3 : 2;
		}
		/* What --cmd is given goes to a shell. */
		bool may_be_path =
		    are_options && g_str_has_prefix(word, "--") && !g_str_has_prefix(word, "--cmd=");
		g_autofree char *expanded = may_be_path ? cli_expand_home(word) : g_strdup(word);

		g_strv_builder_add(split, expanded);
	}
	g_auto(GStrv) typed = *words;

	*words = g_strv_builder_end(split);
	g_set_print_handler(print_help);
	if (g_option_context_parse_strv(context, words, &failure))
		return true;
	const char *unknown = failure->code == G_OPTION_ERROR_UNKNOWN_OPTION
	                          ? find_unknown(typed, failure->message)
	                          : NULL;

	return unknown ? reject_option(context, unknown, error)
	               : cli_reject(error, "%s", failure->message);
}

bool cli_parse_time(const char *option, const char *text, int64_t *ns, GError **error)
{
	static const struct {
		const char *name;
		double ns;
	} units[] = { { "", 1e9 },   { "s", 1e9 },  { "sec", 1e9 },  { "ms", 1e6 },  { "us", 1e3 },
		          { "µs", 1e3 }, { "m", 60e9 }, { "min", 60e9 }, { "h", 3600e9 } };
	char *unit = NULL;
	double number = g_ascii_strtod(text, &unit);

	for (size_t i = 0; unit != text && number >= 0 && i < G_N_ELEMENTS(units); i++) {
		if (g_ascii_strcasecmp(unit + strspn(unit, " "), units[i].name) != 0)
			continue;
		if (number * units[i].ns > TIME_MAX_NS)
			return cli_reject(error, "%s: %s is too long a time", option, text);
		*ns = llround(number * units[i].ns);
		return true;
	}
	return cli_reject(error, "%s: '%s' is not a time such as 500ms, 2s, 1.5m or 1h", option, text);
}

bool cli_parse_percent(const char *option, const char *text, double most, double *percent,
                       GError **error)
{
	char *end = NULL;

	*percent = g_ascii_strtod(text, &end);
	if (end != text && (!*end || strcmp(end, "%") == 0) && *percent >= 0 && *percent <= most)
		return true;
	if (isinf(most))
		return cli_reject(error, "%s: '%s' is not a percentage such as 5", option, text);
	return cli_reject(error, "%s: '%s' is not a percentage from 0 to %g", option, text, most);
}

bool cli_parse_pid(const char *text, pid_t *pid, GError **error)
{
	g_autofree char *digits = g_strstrip(g_strdup(text));
	guint64 number = 0;

	if (!g_ascii_string_to_unsigned(digits, 10, 1, G_MAXINT32, &number, NULL))
		return cli_reject(error, "'%s' is not a process id; give one positive number", digits);
	*pid = (pid_t)number;
	return true;
}
