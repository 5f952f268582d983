#include "analysis/names.h"

#include <string.h>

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
	BY_LINE,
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
	const char *module = profile_module(profile, function->module)->name;
	const char *file = text_base_name(profile_file(profile, function->file)->path);
	NameStyle style = {
		.ellipsis = names->ellipsis,
		.template_depth = how != BY_PARAMETERS,
		.first_argument = how == BY_FIRST_ARGUMENT,
		.parameters = how == BY_PARAMETERS || how == BY_BOTH,
	};

	switch (how) {
	case BY_PARAMETERS:
	case BY_FIRST_ARGUMENT:
	case BY_TEMPLATE:
	case BY_BOTH:
		return name_shorten(function->name, style);
	case BY_MODULE:
		if (*module == '[')
			return g_strdup_printf("%s %s", shared, module);
		return *module ? g_strdup_printf("%s [%s]", shared, module) : g_strdup(shared);
	case BY_FILE:
		return *file ? g_strdup_printf("%s [%s]", shared, file) : g_strdup(shared);
	case BY_LINE:
		return *file ? g_strdup_printf("%s [%s:%u]", shared, file, function->line)
		             : g_strdup(shared);
	default:
		return g_strdup_printf("%s #%u", shared, number);
	}
}

static bool name_group(Names *names, const Profile *profile, const char *shared,
                       const GArray *group, Distinction how)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);

	for (uint32_t i = 0; i < group->len; i++) {
		uint32_t id = g_array_index(group, uint32_t, i);
		g_autofree char *name = distinguish(names, profile, id, shared, how, i + 1);
		g_free(names->shown->pdata[id]);
		names->shown->pdata[id] = text_printable(name);
		if (how <= BY_BOTH && strlen(name) > DISTINCT_NAME_MAX)
			return false;
		if (!g_hash_table_add(seen, names->shown->pdata[id]))
			return false;
	}
	return true;
}

void names_update(Names *names, const Profile *profile)
{
	g_autoptr(GHashTable) collided = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	Distinction first = names->whole ? BY_MODULE : BY_PARAMETERS;
	GHashTableIter iterator;
	void *shared, *members;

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
	while (g_hash_table_iter_next(&iterator, &shared, &members))
		for (Distinction how = first; !name_group(names, profile, shared, members, how);)
			how++;
}

const char *names_get(const Names *names, uint32_t function)
{
	return names->shown->pdata[function];
}
