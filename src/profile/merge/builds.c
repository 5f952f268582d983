#include "profile/merge/builds.h"

#include <string.h>

/* Saved code, as evidence of what a build is. Build ids can be missing. */
typedef struct {
	uint64_t address;
	GBytes *bytes;
	const char *function;
	uint32_t line;
} Evidence;

typedef struct {
	uint32_t module;
	const char *input; /* the name of the first that had it */
	GTree *code;       /* of Evidence, by address */
} Build;

/* One text of a source file. */
typedef struct {
	uint32_t file;
	const char *input; /* the name of the first that had the text */
	GArray *users;     /* uint32_t: the modules that were built from it */
} Version;

Builds builds_init(ProfileSum *sum)
{
	GDestroyNotify unref = (GDestroyNotify)g_array_unref;

	return (Builds){ sum,
		             sum->profile,
		             g_hash_table_new_full(NULL, NULL, NULL, unref),
		             g_hash_table_new_full(NULL, NULL, NULL, unref),
		             key_table_new(),
		             .file_ids = g_array_new(FALSE, FALSE, sizeof(uint32_t)) };
}

void builds_clear(Builds *builds)
{
	g_hash_table_unref(builds->builds);
	g_hash_table_unref(builds->versions);
	g_hash_table_unref(builds->file_keys);
	g_array_unref(builds->file_ids);
}

/* The list for `name`, which is a string of the sum. It is created if need be. */
static GArray *list_for(GHashTable *lists, const char *name, guint size, GDestroyNotify clear)
{
	GArray *list = g_hash_table_lookup(lists, name);

	if (!list) {
		list = g_array_new(FALSE, FALSE, size);
		g_array_set_clear_func(list, clear);
		g_hash_table_insert(lists, (void *)(uintptr_t)name, list);
	}
	return list;
}

static void evidence_free(void *evidence)
{
	g_bytes_unref(((Evidence *)evidence)->bytes);
	g_free(evidence);
}

static void build_clear(void *build)
{
	g_tree_unref(((Build *)build)->code);
}

static int by_address(const void *left, const void *right, void *data G_GNUC_UNUSED)
{
	const Evidence *a = left, *b = right;

	return (a->address > b->address) - (a->address < b->address);
}

/* Whether two pieces of code cannot be of one build. `low` does not start after `high`. */
static bool contradict(const Evidence *low, const Evidence *high)
{
	size_t low_size = 0, high_size = 0;
	const char *low_bytes = g_bytes_get_data(low->bytes, &low_size);
	const char *high_bytes = g_bytes_get_data(high->bytes, &high_size);
	uint64_t offset = high->address - low->address;

	if (offset == 0)
		return !g_bytes_equal(low->bytes, high->bytes) || low->line != high->line ||
		       strcmp(low->function, high->function) != 0;
	return offset < low_size && high_size > 0 &&
	       memcmp(low_bytes + offset, high_bytes, MIN(low_size - offset, high_size)) != 0;
}

static bool fits_code(const Build *build, const GArray *code)
{
	for (guint i = 0; i < code->len; i++) {
		const Evidence *piece = &g_array_index(code, Evidence, i);
		GTreeNode *after = g_tree_upper_bound(build->code, piece);
		GTreeNode *before = after ? g_tree_node_previous(after) : g_tree_node_last(build->code);

		if ((before && contradict(g_tree_node_key(before), piece)) ||
		    (after && contradict(piece, g_tree_node_key(after))))
			return false;
	}
	return true;
}

static void keep_evidence(Builds *builds, Build *build, const GArray *code)
{
	for (guint i = 0; i < code->len; i++) {
		Evidence piece = g_array_index(code, Evidence, i);
		if (g_tree_lookup_node(build->code, &piece))
			continue;
		g_bytes_ref(piece.bytes);
		piece.function = profile_string(builds->profile, piece.function);
		g_tree_insert(build->code, g_memdup2(&piece, sizeof piece), NULL);
	}
}

static void note_other_build(Builds *builds, const Build *known, const Build *added)
{
	const ProfileModule *a = profile_module(builds->profile, known->module);
	const ProfileModule *b = profile_module(builds->profile, added->module);
	char *sentence = NULL;

	if (a->build_id != b->build_id)
		sentence =
		    g_strdup_printf("%s is build %s in %s and %s in %s; their instructions are kept apart",
		                    a->name, *a->build_id ? a->build_id : "(no id)", known->input,
		                    *b->build_id ? b->build_id : "(no id)", added->input);
	else if (a->symbols != b->symbols)
		sentence = g_strdup_printf("%s has the symbols '%s' in %s and '%s' in %s, so one function "
		                           "may have two names",
		                           a->name, a->symbols, known->input, b->symbols, added->input);
	else
		sentence = g_strdup_printf("%s has different code in %s and %s; their instructions are "
		                           "kept apart",
		                           a->name, known->input, added->input);
	g_ptr_array_add(builds->sum->differences, sentence);
}

static Build *find_build(Builds *builds, const ProfileModule *module, const GArray *code)
{
	const char *name = builds->sum->input_name;
	Profile *sum = builds->profile;
	GArray *list =
	    list_for(builds->builds, profile_string(sum, module->name), sizeof(Build), build_clear);
	const Build *nearest = NULL;

	for (guint i = 0; i < list->len; i++) {
		Build *build = &g_array_index(list, Build, i);
		const ProfileModule *known = profile_module(sum, build->module);
		bool has_its_id = strcmp(known->build_id, module->build_id) == 0;

		if (has_its_id && strcmp(known->symbols, module->symbols) == 0 &&
		    known->is_of_language == module->is_of_language && fits_code(build, code))
			return build;
		nearest = has_its_id || !nearest ? build : nearest;
	}
	Build added = { profile_append(sum, TABLE_MODULES, module, 1), name,
		            g_tree_new_full(by_address, NULL, evidence_free, NULL) };

	if (nearest && nearest->input != name)
		note_other_build(builds, nearest, &added);
	g_array_append_val(list, added);
	return &g_array_index(list, Build, list->len - 1);
}

void builds_add_modules(Builds *builds)
{
	const Profile *input = builds->sum->input;
	g_autoptr(GPtrArray) code = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
	uint32_t *ids = sum_new_ids(builds->sum, TABLE_MODULES);

	g_hash_table_remove_all(builds->file_keys);
	g_array_set_size(builds->file_ids, 0);
	while (code->len < input->modules->len)
		g_ptr_array_add(code, g_array_new(FALSE, FALSE, sizeof(Evidence)));
	for (uint32_t id = 0; id < input->code->len; id++) {
		const ProfileCode *piece = profile_code(input, id);
		const ProfileFunction *function = profile_function(input, piece->function);
		Evidence evidence = { piece->address, piece->bytes, function->name, function->line };

		g_array_append_val(code->pdata[piece->module], evidence);
	}
	for (uint32_t id = 1; id < input->modules->len; id++) {
		Build *build = find_build(builds, profile_module(input, id), code->pdata[id]);

		keep_evidence(builds, build, code->pdata[id]);
		ids[id] = build->module;
	}
}

const char *builds_compiled_path(Builds *builds, uint32_t file)
{
	g_autofree char *compiled = profile_compiled_path(profile_file(builds->sum->input, file)->path);

	return profile_string(builds->profile, compiled);
}

static void version_clear(void *version)
{
	g_array_unref(((Version *)version)->users);
}

/* Which modules were built from a version, as seen from one module. */
typedef struct {
	bool itself, other_builds, other_modules;
} Users;

static Users find_users(const Profile *sum, const Version *version, uint32_t module)
{
	const ProfileModule *own = profile_module(sum, module);
	Users users = { 0 };

	for (guint i = 0; i < version->users->len; i++) {
		uint32_t id = g_array_index(version->users, uint32_t, i);

		users.itself |= id == module;
		users.other_builds |= id != module && profile_module(sum, id)->name == own->name;
		users.other_modules |= profile_module(sum, id)->name != own->name;
	}
	return users;
}

/* How well a file of the input matches a known version, from worst to best. */
typedef enum { MATCH_NONE, MATCH_PLAUSIBLE, MATCH_SAME_BUILD, MATCH_SAME_TEXT } Match;

static Match match_version(const Profile *sum, const Version *version, const ProfileFile *file,
                           Users users)
{
	const ProfileFile *kept = profile_file(sum, version->file);
	GBytes *known = kept->text, *text = file->text;

	if (known && text)
		return g_bytes_equal(known, text) ? MATCH_SAME_TEXT : MATCH_NONE;
	if (*kept->md5 && *file->md5 && strcmp(kept->md5, file->md5) != 0)
		return MATCH_NONE;
	/* The text would be shown for the lines of all its users. */
	if (text && (users.other_builds || users.other_modules))
		return MATCH_NONE;
	if (users.itself)
		return MATCH_SAME_BUILD;
	return known || text || users.other_builds ? MATCH_NONE : MATCH_PLAUSIBLE;
}

static Version *add_version(Builds *builds, GArray *list, const char *path, GBytes *text)
{
	const char *name = builds->sum->input_name;
	g_autofree char *numbered = profile_version_path(path, list->len + 1);
	Version added = { profile_intern_file(builds->profile, numbered), name,
		              g_array_new(FALSE, FALSE, sizeof(uint32_t)) };

	for (guint i = 0; text && i < list->len; i++) {
		const Version *known = &g_array_index(list, Version, i);
		if (known->input == name || !profile_file(builds->profile, known->file)->text)
			continue;
		g_ptr_array_add(builds->sum->differences,
		                g_strdup_printf("%s has different text in %s and %s; the second's lines "
		                                "are under '%s'",
		                                path, known->input, name, numbered));
		break;
	}
	g_array_append_val(list, added);
	return &g_array_index(list, Version, list->len - 1);
}

static uint32_t find_version(Builds *builds, uint32_t input_file, uint32_t module)
{
	const ProfileFile *file = profile_file(builds->sum->input, input_file);
	const char *path = builds_compiled_path(builds, input_file);
	if (!*path)
		return NO_FILE;
	GArray *list = list_for(builds->versions, path, sizeof(Version), version_clear);
	Version *best = NULL;
	Match best_match = MATCH_NONE;

	for (guint i = 0; i < list->len; i++) {
		Version *version = &g_array_index(list, Version, i);
		Match match = match_version(builds->profile, version, file,
		                            find_users(builds->profile, version, module));
		if (match > best_match) {
			best = version;
			best_match = match;
		}
	}
	best = best ? best : add_version(builds, list, path, file->text);
	if (!find_users(builds->profile, best, module).itself)
		g_array_append_val(best->users, module);

	ProfileFile *kept = profile_file(builds->profile, best->file);
	if (file->text && !kept->text) {
		kept->text = g_bytes_ref(file->text);
		kept->found_at = profile_string(builds->profile, file->found_at);
		best->input = builds->sum->input_name;
	}
	kept->md5 = *kept->md5 ? kept->md5 : profile_string(builds->profile, file->md5);
	kept->differs = !kept->text && (kept->differs || file->differs);
	kept->stale |= file->stale;
	return best->file;
}

uint32_t builds_add_file(Builds *builds, uint32_t file, uint32_t module)
{
	GArray *ids = builds->file_ids;
	uint32_t index = key_table_intern(builds->file_keys, (Key){ { file, module } }, ids->len);

	if (index == ids->len) {
		uint32_t id = find_version(builds, file, module);
		g_array_append_val(ids, id);
	}
	return g_array_index(ids, uint32_t, index);
}
