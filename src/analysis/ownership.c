#include "analysis/ownership.h"

#include <string.h>

#include "analysis/start_up.h"
#include "text/shared_name.h"
#include "text/shorten.h"
#include "text/text.h"

typedef uint64_t RuleSet; /* a bit for each of `origin_rules` */

#define ALL_RULES (UINT64_MAX >> (ORIGIN_RULES_MOST - origin_rule_count))
#define EACH_RULE(rule, set)                                                                       \
	for (RuleSet left = (set); left && ((rule) = &origin_rules[__builtin_ctzll(left)]);            \
	     left &= left - 1)

static RuleSet bit_of(const OriginRule *rule)
{
	return UINT64_C(1) << (rule - origin_rules);
}

/* Far quicker than fnmatch(), which matters as each update of a live profile tries every rule. */
static bool glob_matches(const char *glob, const char *text)
{
	for (; *glob && *glob != '*'; glob++, text++)
		if (*glob != *text)
			return false;
	if (!*glob)
		return !*text;
	for (const char *end = text + strlen(text);;) {
		size_t length = strcspn(++glob, "*"), room = (size_t)(end - text);

		if (!glob[length])
			return length <= room && strcmp(end - length, glob) == 0;
		text = memmem(text, room, glob, length);
		if (!text)
			return false;
		text += length;
		glob += length;
	}
}

static bool matches_name(Globs globs, const char *name)
{
	for (; *globs; globs++)
		if (glob_matches(*globs, name))
			return true;
	return false;
}

static bool matches_path(Globs globs, const char *path)
{
	return matches_name(globs, path) || (*path && matches_name(globs, text_base_name(path)));
}

/* The rules whose condition on files the file meets. */
static RuleSet rules_for_file(const ProfileFile *file)
{
	g_autofree char *compiled = profile_compiled_path(file->path);
	/* clang reaches its headers by way of /usr/bin/../lib. */
	g_autofree char *path =
	    *compiled == '/' ? g_canonicalize_filename(compiled, "/") : g_strdup(compiled);
	const OriginRule *rule;
	RuleSet rules = ALL_RULES;

	EACH_RULE(rule, ALL_RULES)
		if (rule->files && !matches_path(rule->files, path))
			rules &= ~bit_of(rule);
	return rules;
}

static RuleSet rules_for_module(const char *path)
{
	const OriginRule *rule;
	RuleSet rules = ALL_RULES;

	EACH_RULE(rule, ALL_RULES)
		if (rule->modules && !matches_path(rule->modules, path))
			rules &= ~bit_of(rule);
	return rules;
}

/* The directory in which a runtime is installed with libraries of its own, or NULL. Python's C
 * modules tell it also if the interpreter is embedded, or was copied into a virtual environment. */
static char *runtime_prefix(const char *path)
{
	const char *end = strstr(path, "/lib/python3.") ?: g_strrstr(path, "/bin/");
	g_autofree char *prefix = end && end > path ? g_strndup(path, (size_t)(end - path)) : NULL;
	if (!prefix || g_str_equal(prefix, "/usr") || g_str_equal(prefix, "/usr/local"))
		return NULL;
	const OriginRule *rule;

	EACH_RULE(rule, rules_for_module(path))
		if (rule->modules && rule->origin == ORIGIN_RUNTIME)
			return g_steal_pointer(&prefix);
	return NULL;
}

static void add_prefixed_rules(const Profile *profile, RuleSet *rules)
{
	g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	for (uint32_t program = 0; program < profile->modules->len; program++) {
		char *prefix = runtime_prefix(profile_module(profile, program)->path);
		if (!prefix || !g_hash_table_add(seen, prefix))
			continue;
		for (uint32_t id = 0; id < profile->modules->len; id++) {
			const char *path = profile_module(profile, id)->path;
			if (!g_str_has_prefix(path, prefix))
				continue;
			g_autofree char *within = g_strconcat(RUNTIME_PREFIX, path + strlen(prefix), NULL);
			rules[id] |= rules_for_module(within);
		}
	}
}

/* By module, the rules whose conditions on modules it meets. */
static RuleSet *find_module_rules(const Profile *profile)
{
	RuleSet *rules = g_new0(RuleSet, profile->modules->len), need_witness = 0;
	g_autofree RuleSet *witnessed = g_new0(RuleSet, profile->modules->len);
	const OriginRule *rule;

	EACH_RULE(rule, ALL_RULES)
		need_witness |= rule->beside ? bit_of(rule) : 0;
	for (uint32_t id = 0; id < profile->functions->len; id++) {
		const ProfileFunction *function = profile_function(profile, id);

		EACH_RULE(rule, need_witness & ~witnessed[function->module])
			if (matches_name(rule->beside, function->name))
				witnessed[function->module] |= bit_of(rule);
	}
	for (uint32_t id = 0; id < profile->modules->len; id++)
		rules[id] = rules_for_module(profile_module(profile, id)->path);
	add_prefixed_rules(profile, rules);
	for (uint32_t id = 0; id < profile->modules->len; id++)
		rules[id] &= ~need_witness | witnessed[id];
	return rules;
}

/* `rules` are those that the function's module and file allow. */
static Origin apply_rules(const Profile *profile, RuleSet rules, const char *name,
                          const ProfileFile *file)
{
	g_autofree char *plain = NULL;
	const OriginRule *rule;

	EACH_RULE(rule, rules) {
		if (rule->short_names) {
			plain = plain ? plain : name_shorten(name, (NameStyle){ 0 });
			if (!matches_name(rule->short_names, plain + strspn(plain, "<&")))
				continue;
		}
		if ((!rule->names || matches_name(rule->names, name)) &&
		    (!rule->test || rule->test(profile, name, file)))
			return rule->origin;
	}
	return ORIGIN_OWN;
}

/* Shared code is the user's own if any of its functions is. */
static Origin find_origin(const Profile *profile, RuleSet rules, const char *name,
                          const ProfileFile *file)
{
	if (!name_is_shared(name))
		return apply_rules(profile, rules, name, file);
	g_auto(GStrv) names = shared_name_split(name);
	Origin origin = ORIGIN_SYSTEM;

	for (char **one = names; *one; one++) {
		Origin found = apply_rules(profile, rules, *one, file);
		origin = MIN(origin, found);
	}
	return origin;
}

/* By function: the file of its declaration, or else of any of its code. A file without a line
 * comes from the symbol table, and says nothing about whose the code is. */
static uint32_t *find_home_files(const Profile *profile)
{
	uint32_t *files = g_new0(uint32_t, profile->functions->len);

	for (uint32_t id = 0; id < profile->functions->len; id++)
		files[id] =
		    profile_function(profile, id)->line ? profile_function(profile, id)->file : NO_FILE;
	for (uint32_t id = 0; id < profile->frames->len; id++) {
		const ProfileFrame *frame = profile_frame(profile, id);
		if (files[frame->function] == NO_FILE && frame->line > 0)
			files[frame->function] = frame->file;
	}
	return files;
}

/* Applies the rules to every function. Returns whether any with a source file is the user's own. */
static bool apply_to_all(const Profile *profile, const uint32_t *home_files, Origin *origins)
{
	g_autofree RuleSet *module_rules = find_module_rules(profile);
	g_autofree RuleSet *file_rules = g_new0(RuleSet, profile->files->len);
	g_autofree bool *has_own_source = g_new0(bool, profile->modules->len);
	RuleSet slow = 0;
	const OriginRule *rule;

	for (uint32_t id = 0; id < profile->files->len; id++)
		file_rules[id] = rules_for_file(profile_file(profile, id));
	for (uint32_t id = 0; id < profile->functions->len; id++) {
		const ProfileFunction *function = profile_function(profile, id);
		if (home_files[id] == NO_FILE)
			continue;
		origins[id] =
		    find_origin(profile, module_rules[function->module] & file_rules[home_files[id]],
		                function->name, profile_file(profile, home_files[id]));
		has_own_source[function->module] |= origins[id] == ORIGIN_OWN;
	}
	/* In a module that has own source lines, code without any is shared by folded functions, or was
	 * linked in: start-up files and static libraries. Those need no rule but for a runtime's. */
	EACH_RULE(rule, ALL_RULES)
		slow |= rule->short_names && rule->origin != ORIGIN_RUNTIME ? bit_of(rule) : 0;
	for (uint32_t id = 0; id < profile->functions->len; id++) {
		const ProfileFunction *function = profile_function(profile, id);
		bool is_linked = has_own_source[function->module] && !name_is_shared(function->name);
		RuleSet rules = module_rules[function->module] & file_rules[NO_FILE];
		if (home_files[id] != NO_FILE)
			continue;
		origins[id] = find_origin(profile, is_linked ? rules & ~slow : rules, function->name,
		                          profile_file(profile, NO_FILE));
		if (origins[id] == ORIGIN_OWN && is_linked)
			origins[id] = ORIGIN_SYSTEM;
	}
	return memchr(has_own_source, true, profile->modules->len);
}

/* The words of the command lines, as a set. */
static GHashTable *command_words(const Profile *profile)
{
	GHashTable *words = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	for (uint32_t id = 0; id < profile->processes->len; id++) {
		g_auto(GStrv) parts = g_strsplit_set(profile_process(profile, id)->command, " /.:=", -1);

		for (char **word = parts; *word; word++)
			if (**word)
				g_hash_table_add(words, g_strdelimit(g_strdup(*word), "-", '_'));
	}
	return words;
}

/* Whether the path is in one of these packages: .../site-packages/NAME, or .../NAME@VERSION. */
static bool is_in_package(const char *path, GHashTable *names)
{
	g_auto(GStrv) parts = g_strsplit(path, "/", -1);

	for (size_t i = 1; parts[0] && parts[i]; i++) {
		g_autofree char *name = g_strndup(parts[i], strcspn(parts[i], ".@"));

		if ((g_str_has_suffix(parts[i - 1], "packages") ||
		     g_str_equal(parts[i - 1], "node_modules") || strstr(parts[i], "@v")) &&
		    g_hash_table_contains(names, g_strdelimit(name, "-", '_')))
			return true;
	}
	return false;
}

/* For an application that is itself installed. Its packages are those that the command line names;
 * failing that, all that have source lines. */
static void adopt_packages(const Profile *profile, const uint32_t *home_files, Origin *origins)
{
	g_autoptr(GHashTable) words = command_words(profile);
	bool any_named = false;

	for (uint32_t id = 0; id < profile->functions->len; id++) {
		const ProfileModule *module =
		    profile_module(profile, profile_function(profile, id)->module);

		if (origins[id] == ORIGIN_PACKAGE &&
		    (is_in_package(profile_file(profile, home_files[id])->path, words) ||
		     is_in_package(module->path, words))) {
			origins[id] = ORIGIN_OWN;
			any_named = true;
		}
	}
	for (uint32_t id = 0; !any_named && id < profile->functions->len; id++)
		if (origins[id] == ORIGIN_PACKAGE && home_files[id] != NO_FILE)
			origins[id] = ORIGIN_OWN;
}

static Origin *find_origins(const Profile *profile, const uint32_t *home_files)
{
	Origin *origins = g_new0(Origin, profile->functions->len);

	if (!apply_to_all(profile, home_files, origins))
		adopt_packages(profile, home_files, origins);
	/* Unnamed code may be the user's, and otherwise its cost would pass for a caller's. */
	origins[FUNCTION_UNNAMED] = ORIGIN_OWN;
	origins[FUNCTION_INCOMPLETE] = ORIGIN_UNKNOWN;
	return origins;
}

static bool *mark_system_files(const Profile *profile, const uint32_t *home_files, const bool *own)
{
	RuleSet any_module = rules_for_module("");
	bool *marks = g_new0(bool, profile->files->len);
	const OriginRule *rule;

	EACH_RULE(rule, any_module)
		any_module &= rule->beside ? ~bit_of(rule) : ALL_RULES;
	for (uint32_t id = NO_FILE + 1; id < profile->files->len; id++) {
		const ProfileFile *file = profile_file(profile, id);
		marks[id] = apply_rules(profile, any_module & rules_for_file(file), "", file) != ORIGIN_OWN;
	}
	for (uint32_t id = 0; id < profile->functions->len; id++)
		marks[home_files[id]] &= !own[id];
	return marks;
}

Ownership *ownership_new(const Profile *profile)
{
	g_autofree uint32_t *home_files = find_home_files(profile);
	Ownership ownership = { .origins = find_origins(profile, home_files),
		                    .own = g_new(bool, profile->functions->len) };

	for (uint32_t id = 0; id < profile->functions->len; id++) {
		ownership.own[id] = ownership.origins[id] == ORIGIN_OWN;
		ownership.has_runtime |= ownership.origins[id] == ORIGIN_RUNTIME;
	}
	ownership.system_files = mark_system_files(profile, home_files, ownership.own);
	if (ownership.has_runtime)
		ownership.start_up = start_up_mark_functions(profile, ownership.origins);
	return g_memdup2(&ownership, sizeof ownership);
}

void ownership_free(Ownership *ownership)
{
	if (!ownership)
		return;
	g_free(ownership->origins);
	g_free(ownership->own);
	g_free(ownership->system_files);
	g_free(ownership->start_up);
	g_free(ownership);
}
