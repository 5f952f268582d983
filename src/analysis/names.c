#include "analysis/names.h"

#include <string.h>

#include "analysis/ownership.h"
#include "text/shorten.h"
#include "text/text.h"

/* A longer name tells a reader less than a number does. */
enum { DISTINCT_NAME_MAX = 100 };

/* Ways to tell apart functions that have one short name, best first. */
typedef enum {
	BY_PARAMETERS,
	BY_FIRST_ARGUMENT,
	BY_TEMPLATE,
	BY_BOTH,
	BY_MODULE,
	BY_FILE,
	BY_DIRECTORY,
	BY_LINE,
	BY_PATH,
	BY_NUMBER
} Distinction;

struct Names {
	bool whole;
	const char *ellipsis;
	GPtrArray *shown;   /* by function */
	GHashTable *groups; /* a short name to the GArray of functions that have it */
};

Names *names_new(bool unicode)
{
	Names *names = g_new0(Names, 1);

	names->ellipsis = unicode ? "…" : "...";
	names->shown = g_ptr_array_new_with_free_func(g_free);
	names->groups =
	    g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref);
	return names;
}

Names *names_new_whole(void)
{
	Names *names = names_new(false);

	names->whole = true;
	return names;
}

void names_free(Names *names)
{
	if (!names)
		return;
	g_ptr_array_unref(names->shown);
	g_hash_table_unref(names->groups);
	g_free(names);
}

static char *distinguish(const Names *names, const Profile *profile, uint32_t id,
                         const char *shared, Distinction how, uint32_t number)
{
	const ProfileFunction *function = profile_function(profile, id);
	const ProfileModule *module = profile_module(profile, function->module);
	const char *path = profile_file(profile, function->file)->path, *file = text_base_name(path);
	NameStyle style = {
		.ellipsis = names->ellipsis,
		.template_depth = how != BY_PARAMETERS,
		.first_argument = how == BY_FIRST_ARGUMENT,
		.parameters = how == BY_PARAMETERS || how == BY_BOTH,
	};

	if (how <= BY_BOTH)
		return name_shorten(function->name, style);
	if (how == BY_NUMBER)
		return g_strdup_printf("%s #%u", shared, number);
	if (how == BY_MODULE ? !*module->name || profile_module_is_interpreted(module) : !*file)
		return g_strdup(shared);
	if (how == BY_MODULE)
		return g_strdup_printf(*module->name == '[' ? "%s %s" : "%s [%s]", shared, module->name);
	if (how == BY_LINE && function->line)
		return g_strdup_printf("%s [%s:%u]", shared, file, function->line);
	return g_strdup_printf("%s [%s]", shared,
	                       how == BY_PATH        ? path
	                       : how == BY_DIRECTORY ? text_name_in_directory(path)
	                                             : file);
}

/* Names the members that are not `settled`, and settles those whose name is their own. Forms of
 * the name itself must serve all members or none. Returns whether all are settled. */
static bool name_group(Names *names, const Profile *profile, const char *shared,
                       const GArray *group, Distinction how, bool *settled)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GHashTable) repeated = g_hash_table_new(g_str_hash, g_str_equal);

	for (uint32_t i = 0; i < group->len; i++) {
		uint32_t id = g_array_index(group, uint32_t, i);
		void **shown = &names->shown->pdata[id];
		g_autofree char *name =
		    settled[i] ? NULL : distinguish(names, profile, id, shared, how, i + 1);

		if (name) {
			g_free(*shown);
			*shown = text_printable(name);
		}
		if (!g_hash_table_add(seen, *shown))
			g_hash_table_add(repeated, *shown);
		if (how <= BY_BOTH &&
		    (g_hash_table_size(repeated) > 0 || (name && strlen(name) > DISTINCT_NAME_MAX)))
			return false;
	}
	for (uint32_t i = 0; i < group->len; i++)
		settled[i] |=
		    !g_hash_table_contains(repeated, names_get(names, g_array_index(group, uint32_t, i)));
	return how == BY_NUMBER || g_hash_table_size(repeated) == 0;
}

/* A function of the user's script keeps its plain name, such as `main`, if the others of that name
 * are libraries'. `*ownership` is found when it is first needed. */
static void settle_script(Names *names, const Profile *profile, const char *shared,
                          const GArray *group, Ownership **ownership, bool *settled)
{
	uint32_t count = 0, found = 0;

	for (uint32_t i = 0; i < group->len; i++) {
		uint32_t id = g_array_index(group, uint32_t, i);

		if (!profile_module_is_interpreted(
		        profile_module(profile, profile_function(profile, id)->module)))
			continue;
		*ownership = *ownership ?: ownership_new(profile);
		count += (*ownership)->own[id];
		found = (*ownership)->own[id] ? i : found;
	}
	if (count != 1)
		return;
	void **shown = &names->shown->pdata[g_array_index(group, uint32_t, found)];

	g_free(*shown);
	*shown = text_printable(shared);
	settled[found] = true;
}

void names_update(Names *names, const Profile *profile)
{
	g_autoptr(GHashTable) collided = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	Distinction first = names->whole ? BY_MODULE : BY_PARAMETERS;
	GHashTableIter iterator;
	void *shared, *members;
	g_autoptr(Ownership) ownership = NULL;

	for (uint32_t id = names->shown->len; id < profile->functions->len; id++) {
		const char *full = profile_function(profile, id)->name;
		char *name = names->whole ? g_strdup(full)
		                          : name_shorten(full, (NameStyle){ .ellipsis = names->ellipsis });
		GArray *group = g_hash_table_lookup(names->groups, name);

		g_ptr_array_add(names->shown, text_printable(name));
		if (group)
			g_hash_table_insert(collided, name, group);
		else
			g_hash_table_insert(names->groups, name, group = g_array_new(FALSE, FALSE, sizeof id));
		g_array_append_val(group, id);
	}
	g_hash_table_iter_init(&iterator, collided);
	while (g_hash_table_iter_next(&iterator, &shared, &members)) {
		g_autofree bool *settled = g_new0(bool, ((GArray *)members)->len);

		settle_script(names, profile, shared, members, &ownership, settled);
		for (Distinction how = first; !name_group(names, profile, shared, members, how, settled);)
			how++;
	}
}

const char *names_get(const Names *names, uint32_t function)
{
	return names->shown->pdata[function];
}
