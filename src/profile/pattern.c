#include "profile/pattern.h"

#include <fnmatch.h>
#include <string.h>

#include "text/shared_name.h"
#include "text/shorten.h"
#include "text/suggest.h"
#include "text/text.h"

/* Such as "[gc]", which as a glob would match the functions `g` and `c`. */
static bool is_bracketed_name(const char *pattern)
{
	return *pattern == '[' && strcmp(pattern + 1 + strspn(pattern + 1, G_CSET_a_2_z " "), "]") == 0;
}

/* The exact text comes first because names such as operator[] hold glob characters. */
static bool matches(const char *pattern, const char *text)
{
	return strcmp(pattern, text) == 0 ||
	       (!is_bracketed_name(pattern) && fnmatch(pattern, text, 0) == 0);
}

bool pattern_matches_thread(const char *pattern, const ProfileThread *thread)
{
	char id[16];

	g_snprintf(id, sizeof id, "%d", thread->tid);
	return strcmp(pattern, id) == 0 || matches(pattern, thread->name) ||
	       (thread->kernel_name && *thread->kernel_name && matches(pattern, thread->kernel_name));
}

bool pattern_matches_module(const char *pattern, const ProfileModule *module)
{
	return matches(pattern, module->name) ||
	       (strchr(pattern, '/') && matches(pattern, module->path));
}

static bool matches_any_form(const char *pattern, const char *name)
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

/* Shared code goes by each of its names. Only a pattern that spells out the mark is for their list,
 * or `*shared*` would match all such code. */
static bool matches_name(const char *pattern, const char *name)
{
	if (!name_is_shared(name) || strstr(pattern, &SHARED_MARK[1]))
		return matches_any_form(pattern, name);
	g_auto(GStrv) names = shared_name_split(name);

	for (char **one = names; *one; one++)
		if (matches_any_form(pattern, *one))
			return true;
	return false;
}

/* In a language's module, a function goes by `name` as well as by `Module.name`. */
static bool matches_in_module(const char *pattern, const char *name, const ProfileModule *module)
{
	size_t length = module->is_of_language ? strlen(module->name) : 0;
	bool has_prefix = length > 0 && strncmp(name, module->name, length) == 0 && name[length] == '.';

	return matches_name(pattern, name) || (has_prefix && matches_name(pattern, name + length + 1));
}

bool pattern_matches_function(const char *pattern, const char *name, const ProfileModule *module)
{
	const char *colon = strchr(pattern, ':');

	if (matches_in_module(pattern, name, module))
		return true;
	if (!colon || colon[1] == ':')
		return false;
	g_autofree char *module_pattern = g_strndup(pattern, (size_t)(colon - pattern));
	return pattern_matches_module(module_pattern, module) &&
	       matches_in_module(colon + 1, name, module);
}

char *pattern_needed_word(const char *pattern)
{
	static const char letters[] = G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_";
	const char *colon = strchr(pattern, ':'), *longest = "";
	size_t most = 0;

	if (strpbrk(pattern, "[\\"))
		return g_strdup("");
	for (const char *at = colon && colon[1] != ':' ? colon : pattern; *at;) {
		size_t length = strspn(at, letters);

		longest = length > most ? at : longest;
		most = MAX(most, length);
		at += MAX(length, 1);
	}
	return g_strndup(longest, most);
}

static bool matches_function_or_parent(const char *pattern, const char *name,
                                       const ProfileModule *module)
{
	g_auto(GStrv) names = shared_name_split(name);

	for (char **one = names; *one; one++) {
		char *label = strstr(*one, " [coroutine ");

		label = label ? label : strstr(*one, " [OpenMP ");
		if (!label)
			continue;
		*label = '\0';
		/* A region can be of "main or step". */
		g_auto(GStrv) parents = g_strsplit(*one, " or ", -1);
		for (char **parent = parents; *parent; parent++)
			if (pattern_matches_function(pattern, *parent, module))
				return true;
	}
	return pattern_matches_function(pattern, name, module);
}

bool *pattern_mark_functions(char **patterns, const Profile *profile)
{
	bool *marks = g_new0(bool, profile->functions->len);

	for (; patterns && *patterns; patterns++) {
		g_autofree char *word = pattern_needed_word(*patterns);

		for (uint32_t id = 0; id < profile->functions->len; id++) {
			const ProfileFunction *function = profile_function(profile, id);
			marks[id] = marks[id] ||
			            (strstr(function->name, word) &&
			             matches_function_or_parent(*patterns, function->name,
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

enum { SUGGESTED_MOST = 3 };

typedef struct {
	char *name;
	int distance;
} Candidate;

static int by_distance(const void *left, const void *right)
{
	const Candidate *a = left, *b = right;

	return a->distance != b->distance ? a->distance - b->distance : strcmp(a->name, b->name);
}

static void candidate_clear(void *candidate)
{
	g_free(((Candidate *)candidate)->name);
}

char *pattern_suggest_functions(const Profile *profile, const char *pattern)
{
	g_autofree char *wanted = g_strstrip(g_strdelimit(g_ascii_strdown(pattern, -1), "*", ' '));
	g_autoptr(GArray) candidates = g_array_new(FALSE, FALSE, sizeof(Candidate));
	g_autoptr(GString) list = g_string_new(NULL);

	g_array_set_clear_func(candidates, candidate_clear);
	for (uint32_t id = FUNCTION_INCOMPLETE + 1; id < profile->functions->len; id++) {
		g_auto(GStrv) names = shared_name_split(profile_function(profile, id)->name);

		for (char **full = names; *full; full++) {
			g_autofree char *name = name_shorten(*full, (NameStyle){ .ellipsis = "..." });
			int distance = suggest_distance(wanted, name);
			if (distance != SUGGEST_FAR)
				g_array_append_vals(candidates, &(Candidate){ g_steal_pointer(&name), distance },
				                    1);
		}
	}
	g_array_sort(candidates, by_distance);
	for (guint at = 0, listed = 0; at < candidates->len && listed < SUGGESTED_MOST; at++) {
		const Candidate *candidate = &g_array_index(candidates, Candidate, at);
		if (at == 0 || by_distance(candidate, candidate - 1) != 0)
			g_string_append_printf(list, "%s'%s'", listed++ ? ", " : "", candidate->name);
	}
	return list->len ? text_printable(list->str) : NULL;
}
