#include "cli/command.h"

#include <math.h>
#include <stdio.h>

#include "analysis/near.h"
#include "analysis/text.h"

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

/* For the first of `words` that looks like a long option and is none, as -children does too. */
static char *suggest_option(GOptionContext *context, char *const *words)
{
	g_auto(GStrv) names = option_names(context);

	for (; *words; words++) {
		size_t dashes = strspn(*words, "-");
		g_autofree char *name = g_strndup(*words + dashes, strcspn(*words + dashes, "="));
		const char *near = near_word((const char *const *)names, name);

		if (dashes > 0 && strlen(name) > 1 && near && (dashes != 2 || strcmp(near, name) != 0))
			return g_strdup_printf("unknown option %s; did you mean --%s?", *words, near);
	}
	return NULL;
}

bool cli_parse_options(GOptionContext *context, char ***words, GError **error)
{
	g_autoptr(GStrvBuilder) split = g_strv_builder_new();
	g_auto(GStrv) typed = *words;
	g_autoptr(GError) failure = NULL;
	bool are_options = true;

	for (char **at = *words; *at; at++) {
		const char *word = *at;
		are_options = are_options && strcmp(word, "--") != 0;
		if (are_options && word[0] == '-' && g_ascii_isalpha(word[1]) && word[2]) {
			g_strv_builder_add(split, (char[]){ '-', word[1], '\0' });
			word += word[2] == '=' ? 3 : 2;
		}
		g_strv_builder_add(split, word);
	}
	*words = g_strv_builder_end(split);
	if (g_option_context_parse_strv(context, words, &failure))
		return true;
	if (failure->code != G_OPTION_ERROR_UNKNOWN_OPTION)
		return cli_reject(error, "%s", failure->message);
	g_autofree char *suggestion = suggest_option(context, typed);

	return suggestion ? cli_reject(error, "%s", suggestion)
	                  : cli_reject(error, "%s; --help lists the options", failure->message);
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
