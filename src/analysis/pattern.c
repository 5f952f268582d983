#include "analysis/pattern.h"

#include <fnmatch.h>
#include <string.h>

#include "analysis/shorten.h"

/* The exact text comes first because names such as operator[] hold glob characters. */
static bool matches(const char *pattern, const char *text)
{
	return strcmp(pattern, text) == 0 || fnmatch(pattern, text, 0) == 0;
}

bool pattern_matches_thread(const char *pattern, const char *name, int32_t tid)
{
	char id[16];

	g_snprintf(id, sizeof id, "%d", tid);
	return strcmp(pattern, id) == 0 || matches(pattern, name);
}

bool pattern_matches_module(const char *pattern, const ProfileModule *module)
{
	return matches(pattern, module->name) ||
	       (strchr(pattern, '/') && matches(pattern, module->path));
}

static bool matches_name(const char *pattern, const char *name)
{
	static const NameStyle styles[] = { { .template_depth = G_MAXINT },
		                                { .ellipsis = "…" },
		                                { .ellipsis = "..." } };
	bool found = matches(pattern, name);

	for (size_t i = 0; !found && strpbrk(name, "(<[:") && i < G_N_ELEMENTS(styles); i++) {
		g_autofree char *shorter = name_shorten(name, styles[i]);
		found = matches(pattern, shorter);
	}
	return found;
}

bool pattern_matches_function(const char *pattern, const char *name, const ProfileModule *module)
{
	const char *colon = strchr(pattern, ':');

	if (matches_name(pattern, name))
		return true;
	if (!colon || colon[1] == ':')
		return false;
	g_autofree char *module_pattern = g_strndup(pattern, (size_t)(colon - pattern));
	return pattern_matches_module(module_pattern, module) && matches_name(colon + 1, name);
}

/* Shortening keeps a function's own name, so a pattern without wildcards can match only names
 * that contain its own. Returns that word, or "". It saves shortening all the others. */
static char *needed_word(const char *pattern)
{
	const char *own = pattern + name_own_part(pattern);
	size_t length = 0;

	while (g_ascii_isalnum(own[length]) || own[length] == '_')
		length++;
	bool is_last = own[length] == '\0' || own[length] == '(' || own[length] == '<';
	return g_strndup(own, is_last && !strpbrk(pattern, "*?[\\") ? length : 0);
}

bool *pattern_mark_functions(char **patterns, const Profile *profile)
{
	bool *marks = g_new0(bool, profile->functions->len);

	for (; patterns && *patterns; patterns++) {
		g_autofree char *word = needed_word(*patterns);

		for (uint32_t id = 0; id < profile->functions->len; id++) {
			const ProfileFunction *function = profile_function(profile, id);
			marks[id] =
			    marks[id] || (strstr(function->name, word) &&
			                  pattern_matches_function(*patterns, function->name,
			                                           profile_module(profile, function->module)));
		}
	}
	return marks;
}

char *pattern_quote(const char *text)
{
	GString *pattern = g_string_new(NULL);

	for (; *text; text++)
		g_string_append_printf(pattern, "%s%c", strchr("*?[\\", *text) ? "\\" : "", *text);
	return g_string_free(pattern, FALSE);
}
