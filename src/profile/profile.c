#include "profile/profile.h"

#include <string.h>

#include "profile/schema.h"
#include "text/text.h"

static uint32_t append(GArray *array, const void *entry)
{
	g_array_append_vals(array, entry, 1);
	return array->len - 1;
}

uint32_t profile_id_for(Profile *profile, TableId table, Key key)
{
	return key_table_intern(profile->ids[table], key, schema_array(profile, table)->len);
}

static uint32_t intern(Profile *profile, TableId table, Key key, const void *entry)
{
	GArray *array = schema_array(profile, table);
	uint32_t id = profile_id_for(profile, table, key);

	return id < array->len ? id : append(array, entry);
}

static void add_reserved_entries(Profile *profile)
{
	const ProfileFrame incomplete = { .function = FUNCTION_INCOMPLETE };
	const ProfileStack empty = { 0 };

	profile_add_module(profile, "", "");
	profile_intern_file(profile, "");
	profile_intern_wait(profile, "", "");
	profile_intern_function(profile, &(ProfileFunction){ .name = "[unnamed]" });
	profile_intern_function(profile, &(ProfileFunction){ .name = "[incomplete]" });
	profile_name_location(profile, profile_intern_location(profile, NO_MODULE, 0), &incomplete, 1);
	append(profile->stacks, &empty);
	profile_intern_hold(profile, NO_HOLD, NO_WAIT);
}

Profile *profile_new(void)
{
	Profile *profile = g_new0(Profile, 1);

	profile->strings = g_string_chunk_new(1 << 16);
	profile->notes = g_ptr_array_new();
	profile->listed_tasks = g_array_new(FALSE, FALSE, sizeof(ListedTask));
	profile->renamed = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	profile->relocated = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	EACH_FIELD(field, TABLE_PROPERTIES)
		FIELD_AT(const char *, field, profile) = profile_string(profile, "");
	for (TableId table = 0; table < TABLE_COUNT; table++) {
		const SchemaTable *schema = &schema_tables[table];

		profile->ids[table] = key_table_new();
		if (schema->array)
			G_STRUCT_MEMBER(GArray *, profile, schema->array) =
			    g_array_new(FALSE, FALSE, (guint)schema->entry_size);
	}
	add_reserved_entries(profile);
	return profile;
}

void profile_free(Profile *profile)
{
	if (!profile)
		return;
	for (TableId table = 0; table < TABLE_COUNT; table++) {
		GArray *array = schema_array(profile, table);

		g_hash_table_unref(profile->ids[table]);
		if (array) {
			schema_release(table, array->data, array->len);
			g_array_unref(array);
		}
	}
	g_array_unref(profile->listed_tasks);
	g_array_unref(profile->renamed);
	g_array_unref(profile->relocated);
	g_ptr_array_unref(profile->notes);
	g_string_chunk_free(profile->strings);
	g_free(profile);
}

const char *profile_string(Profile *profile, const char *text)
{
	return g_string_chunk_insert_const(profile->strings, text ? text : "");
}

#define VERSION_MARK " (version "

char *profile_version_path(const char *path, uint32_t version)
{
	return version > 1 ? g_strdup_printf("%s" VERSION_MARK "%u)", path, version) : g_strdup(path);
}

char *profile_compiled_path(const char *path)
{
	const char *mark = g_strrstr(path, VERSION_MARK);
	const char *number = mark ? mark + strlen(VERSION_MARK) : "";
	bool is_numbered = strcmp(number + strspn(number, "0123456789"), ")") == 0;

	return is_numbered ? g_strndup(path, (size_t)(mark - path)) : g_strdup(path);
}

bool profile_module_is_kernel(const ProfileModule *module)
{
	return strcmp(module->path, "[kernel]") == 0;
}

bool profile_module_is_interpreted(const ProfileModule *module)
{
	return strcmp(module->symbols, SYMBOLS_OF_RUNTIME) == 0;
}

bool profile_name_is_address(const char *name, const ProfileModule *module)
{
	return g_str_has_prefix(name, module->name) &&
	       g_str_has_prefix(name + strlen(module->name), "+0x");
}

/* Gives the profile its own copy of, or reference to, what a field points to. */
static void own_field(Profile *profile, const SchemaField *field, void *entry)
{
	if (field->type == FIELD_STRING)
		FIELD_AT(const char *, field, entry) =
		    profile_string(profile, FIELD_AT(const char *, field, entry));
	else if (field->type == FIELD_BYTES && FIELD_AT(GBytes *, field, entry))
		g_bytes_ref(FIELD_AT(GBytes *, field, entry));
	else if (field->type == FIELD_BINS && FIELD_AT(GArray *, field, entry))
		FIELD_AT(GArray *, field, entry) = g_array_copy(FIELD_AT(GArray *, field, entry));
}

uint32_t profile_append(Profile *profile, TableId table, const void *entries, uint32_t count)
{
	GArray *array = schema_array(profile, table);
	uint32_t first = array->len;

	g_array_append_vals(array, entries, count);
	EACH_FIELD(field, table)
		for (uint32_t id = first; field->type >= FIELD_STRING && id < array->len; id++)
			own_field(profile, field, schema_entry(profile, table, id));
	for (uint32_t id = first; table == TABLE_MODULES && id < array->len; id++) {
		ProfileModule *module = profile_module(profile, id);

		module->name = profile_string(profile, text_base_name(module->path));
	}
	return first;
}

uint32_t profile_intern_module(Profile *profile, const char *path)
{
	const char *own = profile_string(profile, path);
	uint32_t id = 0;

	while (id < profile->modules->len && profile_module(profile, id)->path != own)
		id++;
	if (id == profile->modules->len)
		profile_append(
		    profile, TABLE_MODULES,
		    &(ProfileModule){ path, .symbols = "runtime and DWARF", .is_of_language = true }, 1);
	/* The runtime's own module may have come first, with a location in interpreted code. */
	profile->revision += !profile_module(profile, id)->is_of_language;
	profile_module(profile, id)->is_of_language = true;
	return id;
}

uint32_t profile_frame_module(const Profile *profile, uint32_t location, const ProfileFrame *frame)
{
	uint32_t module = profile_function(profile, frame->function)->module;

	return profile_module(profile, module)->is_of_language
	           ? module
	           : profile_location(profile, location)->module;
}

uint32_t profile_add_module(Profile *profile, const char *path, const char *build_id)
{
	return profile_append(profile, TABLE_MODULES, &(ProfileModule){ path, .build_id = build_id },
	                      1);
}

uint32_t profile_add_process(Profile *profile, int32_t pid, const char *name, const char *command)
{
	return profile_append(profile, TABLE_PROCESSES, &(ProfileProcess){ pid, name, command }, 1);
}

uint32_t profile_add_thread(Profile *profile, uint32_t process, int32_t tid, const char *name)
{
	return profile_append(profile, TABLE_THREADS, &(ProfileThread){ process, tid, name, "" }, 1);
}

uint32_t profile_add_wait(Profile *profile, const ProfileWait *wait)
{
	return profile_append(profile, TABLE_WAITS, wait, 1);
}

uint32_t profile_add_location(Profile *profile, uint32_t module, uint64_t address)
{
	return append(profile->locations, &(ProfileLocation){ .address = address, .module = module });
}

uint32_t profile_intern_file(Profile *profile, const char *path)
{
	ProfileFile file = { .path = profile_string(profile, path), .md5 = "", .found_at = "" };

	return intern(profile, TABLE_FILES, (Key){ { (uintptr_t)file.path } }, &file);
}

uint32_t profile_intern_function(Profile *profile, const ProfileFunction *function)
{
	ProfileFunction entry = *function;

	entry.name = profile_string(profile, function->name);
	Key key = { { (uintptr_t)entry.name, entry.module, (uint64_t)entry.file << 32 | entry.line } };
	return intern(profile, TABLE_FUNCTIONS, key, &entry);
}

uint32_t profile_intern_location(Profile *profile, uint32_t module, uint64_t address)
{
	ProfileLocation location = { .address = address, .module = module };

	return intern(profile, TABLE_LOCATIONS, (Key){ { module, address } }, &location);
}

uint32_t profile_intern_layered(Profile *profile, uint32_t parent, uint32_t location, Layer layer)
{
	ProfileStack stack = { parent, location, layer };

	return intern(profile, TABLE_STACKS, (Key){ { parent, location, layer } }, &stack);
}

uint32_t profile_intern_stack(Profile *profile, uint32_t parent, uint32_t location)
{
	return profile_intern_layered(profile, parent, location, LAYER_BOTH);
}

uint32_t profile_intern_wait(Profile *profile, const char *call, const char *object)
{
	ProfileWait wait = { profile_string(profile, call), profile_string(profile, object),
		                 .symbol = profile_string(profile, "") };
	Key key = { { (uintptr_t)wait.call, (uintptr_t)wait.object } };

	return intern(profile, TABLE_WAITS, key, &wait);
}

uint32_t profile_intern_hold(Profile *profile, uint32_t rest, uint32_t wait)
{
	ProfileHold hold = { rest, wait };

	return intern(profile, TABLE_HOLDS, (Key){ { rest, wait } }, &hold);
}

void profile_name_location(Profile *profile, uint32_t location, const ProfileFrame *frames,
                           uint32_t count)
{
	profile_location(profile, location)->first_frame = profile->frames->len;
	profile_location(profile, location)->frame_count = count;
	g_array_append_vals(profile->frames, frames, count);
}

void profile_rename_location(Profile *profile, uint32_t location, const ProfileFrame *frame)
{
	*profile_frame(profile, profile_location(profile, location)->first_frame) = *frame;
	append(profile->renamed, &location);
}

void profile_relocate_stack(Profile *profile, uint32_t stack, uint32_t location)
{
	profile_stack(profile, stack)->location = location;
	append(profile->relocated, &stack);
}

void profile_add_code(Profile *profile, const ProfileCode *code)
{
	ProfileCode entry = *code;

	if (code->module == NO_MODULE)
		entry.module = profile_function(profile, code->function)->module;
	profile_append(profile, TABLE_CODE, &entry, 1);
}

uint32_t profile_add_probe(Profile *profile, const char *name, uint32_t module, uint64_t address)
{
	return profile_append(profile, TABLE_PROBES,
	                      &(ProfileProbe){ name, .module = module, .address = address }, 1);
}

void profile_timing_add_extremes(ProfileTiming *sum, const ProfileTiming *timing)
{
	if (timing->calls <= 0)
		return;
	sum->min_ns = sum->calls > 0 ? MIN(sum->min_ns, timing->min_ns) : timing->min_ns;
	sum->max_ns = MAX(sum->max_ns, timing->max_ns);
}

void profile_probe_add_timing(ProfileProbe *probe, const ProfileTiming *timing)
{
	ProfileTiming *sum = &probe->timing;

	profile_timing_add_extremes(sum, timing);
	sum->calls += timing->calls;
	sum->tail_calls += timing->tail_calls;
	sum->sum_ns += timing->sum_ns;
	sum->inclusive_ns += timing->inclusive_ns;
	sum->exclusive_ns += timing->exclusive_ns;
}

void profile_probe_add_bin(ProfileProbe *probe, ProfileBin bin)
{
	uint32_t at = 0;

	if (!probe->bins)
		probe->bins = g_array_new(FALSE, FALSE, sizeof bin);
	while (at < probe->bins->len && g_array_index(probe->bins, ProfileBin, at).low_ns < bin.low_ns)
		at++;
	if (at < probe->bins->len && g_array_index(probe->bins, ProfileBin, at).low_ns == bin.low_ns)
		g_array_index(probe->bins, ProfileBin, at).count += bin.count;
	else
		g_array_insert_val(probe->bins, at, bin);
}

void profile_add_note(Profile *profile, const char *note)
{
	char *kept = g_string_chunk_insert_const(profile->strings, note);

	if (!g_ptr_array_find(profile->notes, kept, NULL))
		g_ptr_array_add(profile->notes, kept);
}

#define HEAP_SEPARATOR "; "
enum { UNCOUNTED_MAX = 64 };

char **profile_uncounted(const Profile *profile)
{
	return g_strsplit(profile->uncounted, HEAP_SEPARATOR, UNCOUNTED_MAX);
}

bool profile_add_uncounted(Profile *profile, const char *heap)
{
	g_auto(GStrv) known = profile_uncounted(profile);
	if (g_strv_contains((const char *const *)known, heap))
		return false;
	g_autofree char *list =
	    g_strconcat(profile->uncounted, *known ? HEAP_SEPARATOR : "", heap, NULL);

	profile->uncounted = profile_string(profile, list);
	return true;
}
