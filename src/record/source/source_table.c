#include "record/source/source_table.h"

#include "profile/key_table.h"
#include "record/source/source_file.h"
#include "record/source/source_fit.h"

typedef struct {
	uint32_t id;
	ProfileFile file;    /* a copy, to read without the lock; it owns a reference to the text */
	char *directory;     /* as in its FoundSource */
	LineIndex *lines;    /* NULL until they are needed */
	GHashTable *modules; /* the set of those that use it */
} FileVersion;

struct SourceTable {
	Symbolizer *symbolizer;
	const SourceMap *map;
	GMutex *lock;
	GHashTable *versions;    /* a path to the GPtrArray of its FileVersions */
	GHashTable *answers;     /* a key table from a path's versions and a user to a file's id */
	GHashTable *directories; /* a unit's Key to the directory of one of its FileVersions */
};

static void file_version_free(void *data)
{
	FileVersion *version = data;

	g_bytes_unref(version->file.text);
	g_free(version->directory);
	line_index_free(version->lines);
	g_hash_table_unref(version->modules);
	g_free(version);
}

SourceTable *source_table_new(Symbolizer *symbolizer, const SourceMap *map, GMutex *lock)
{
	SourceTable *table = g_new(SourceTable, 1);

	*table = (SourceTable){ symbolizer,
		                    map,
		                    lock,
		                    g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
		                                          (GDestroyNotify)g_ptr_array_unref),
		                    key_table_new(),
		                    key_table_new() };
	return table;
}

void source_table_free(SourceTable *table)
{
	if (!table)
		return;
	g_hash_table_unref(table->versions);
	g_hash_table_unref(table->answers);
	g_hash_table_unref(table->directories);
	g_free(table);
}

void source_table_forget(SourceTable *table)
{
	g_hash_table_remove_all(table->versions);
	g_hash_table_remove_all(table->answers);
	g_hash_table_remove_all(table->directories);
}

static Key unit_key(const SourceUser *user)
{
	return (Key){ { (uintptr_t)user->module, user->unit } };
}

static SourceFacts *find_facts(SourceTable *table, const SourceUser *user, const char *path)
{
	if (!user->script_function.column)
		return symbolizer_source_facts(table->symbolizer, user->module, user->unit, path);
	SourceFacts *facts = source_facts_new();

	facts->is_script = true;
	g_array_append_vals(facts->places, &user->script_function, 1);
	return facts;
}

static bool has_fitting_text(FileVersion *version, const char *path, const SourceFacts *facts)
{
	if (!version->file.text)
		return false;
	if (facts->md5)
		return source_has_md5(version->file.text, facts->md5);
	if (!version->lines)
		version->lines = line_index_new(version->file.text, path);
	return source_fit_is_close(source_fit_measure(version->lines, path, facts));
}

static bool is_same_version(const ProfileFile *known, const FoundSource *found, const char *md5)
{
	if (known->text || found->text)
		return known->text && found->text && g_bytes_equal(known->text, found->text);
	return known->differs == found->differs && strcmp(known->md5, md5 ? md5 : "") == 0;
}

/* The number is the first that is free, even if a real path ends as a version's does. */
static uint32_t add_file(Profile *profile, const char *path, uint32_t number)
{
	for (uint32_t new_id = profile->files->len;; number++) {
		g_autofree char *numbered = profile_version_path(path, number);
		if (profile_intern_file(profile, numbered) == new_id)
			return new_id;
	}
}

static FileVersion *add_version(SourceTable *table, Profile *profile, GPtrArray *versions,
                                const char *path, const FoundSource *found, const char *md5)
{
	FileVersion *version = g_new0(FileVersion, 1);
	/* A numbered path would lead an editor or another tool nowhere. */
	const char *found_at = found->text && !found->path && versions->len > 0 ? path : found->path;

	g_mutex_lock(table->lock);
	version->id = add_file(profile, path, versions->len + 1);
	ProfileFile *file = profile_file(profile, version->id);
	*file = (ProfileFile){ .path = file->path,
		                   .text = found->text ? g_bytes_ref(found->text) : NULL,
		                   .stale = found->stale,
		                   .differs = found->differs,
		                   .md5 = profile_string(profile, md5),
		                   .found_at = profile_string(profile, found_at) };
	version->file = *file;
	g_mutex_unlock(table->lock);
	if (found->text)
		g_bytes_ref(found->text);
	version->directory = g_strdup(found->directory);
	version->modules = g_hash_table_new(NULL, NULL);
	g_ptr_array_add(versions, version);
	return version;
}

static FileVersion *search(SourceTable *table, Profile *profile, GPtrArray *versions,
                           const SourceUser *user, const char *path, const SourceFacts *facts)
{
	Key unit = unit_key(user);
	g_auto(FoundSource) found = source_file_find(user->module, table->map, path, facts,
	                                             g_hash_table_lookup(table->directories, &unit));

	if (found.note) {
		g_mutex_lock(table->lock);
		profile_add_note(profile, found.note);
		g_mutex_unlock(table->lock);
	}
	for (guint i = 0; i < versions->len; i++) {
		FileVersion *version = versions->pdata[i];
		if (is_same_version(&version->file, &found, facts->md5))
			return version;
	}
	return add_version(table, profile, versions, path, &found, facts->md5);
}

/* Whether the version that a module has for a path serves all of its code. Each unit can mean
 * another file by a relative path, and each function of a script can have been rewritten as it was
 * loaded. But a file that was edited stays one, so that its inlined functions do. */
static bool serves_whole_module(const ProfileFile *file, const SourceUser *user, const char *path)
{
	if (!file->text && !file->differs)
		return true;
	return !user->script_function.column && (file->stale || !source_path_is_relative(path));
}

static FileVersion *choose_version(SourceTable *table, Profile *profile, GPtrArray *versions,
                                   const SourceUser *user, const char *path)
{
	g_autoptr(SourceFacts) facts = NULL;

	for (guint i = 0; i < versions->len; i++) {
		FileVersion *version = versions->pdata[i];
		if (!g_hash_table_contains(version->modules, user->module))
			continue;
		if (serves_whole_module(&version->file, user, path))
			return version;
		facts = facts ? facts : find_facts(table, user, path);
		if (has_fitting_text(version, path, facts))
			return version;
	}
	facts = facts ? facts : find_facts(table, user, path);
	return search(table, profile, versions, user, path, facts);
}

uint32_t source_table_id(SourceTable *table, Profile *profile, const SourceUser *user,
                         const char *path)
{
	if (!path || !*path)
		return NO_FILE;
	GPtrArray *versions = g_hash_table_lookup(table->versions, path);
	if (!versions) {
		versions = g_ptr_array_new_with_free_func(file_version_free);
		g_hash_table_insert(table->versions, g_strdup(path), versions);
	}
	SourcePlace function = user->script_function;
	Key key = { { (uintptr_t)versions, (uintptr_t)user->module,
		          function.column ? (uint64_t)function.line << 32 | function.column
		                          : user->unit } };
	void *known = g_hash_table_lookup(table->answers, &key);
	if (known)
		return GPOINTER_TO_UINT(known);
	FileVersion *version = choose_version(table, profile, versions, user, path);
	Key unit = unit_key(user);

	if (version->directory && !g_hash_table_contains(table->directories, &unit))
		g_hash_table_insert(table->directories, g_memdup2(&unit, sizeof unit), version->directory);
	g_hash_table_add(version->modules, user->module);
	return key_table_intern(table->answers, key, version->id);
}
