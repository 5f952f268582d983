#include "profile/profile.h"

#include <string.h>

#include "profile/key.h"

struct ProfileIndex {
	GStringChunk *strings;
	GHashTable *files, *functions, *locations, *stacks, *waits, *holds; /* Key to id */
};

static uint32_t append(GArray *array, const void *entry)
{
	g_array_append_vals(array, entry, 1);
	return array->len - 1;
}

static uint32_t intern(GHashTable *table, Key key, GArray *array, const void *entry)
{
	uint32_t id = key_table_intern(table, key, array->len);

	return id < array->len ? id : append(array, entry);
}

static void file_clear(void *entry)
{
	g_clear_pointer(&((ProfileFile *)entry)->text, g_bytes_unref);
}

static void code_clear(void *entry)
{
	g_clear_pointer(&((ProfileCode *)entry)->bytes, g_bytes_unref);
	g_clear_pointer(&((ProfileCode *)entry)->lines, g_bytes_unref);
}

static void probe_clear(void *entry)
{
	g_clear_pointer(&((ProfileProbe *)entry)->bins, g_array_unref);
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
	struct ProfileIndex *index = profile->index = g_new0(struct ProfileIndex, 1);

	index->strings = g_string_chunk_new(1 << 16);
	index->files = key_table_new();
	index->functions = key_table_new();
	index->locations = key_table_new();
	index->stacks = key_table_new();
	index->waits = key_table_new();
	index->holds = key_table_new();

	profile->command = profile->mode = profile->ending = profile->recordings =
	    profile_string(profile, "");
	profile->notes = g_ptr_array_new();
	profile->modules = g_array_new(FALSE, FALSE, sizeof(ProfileModule));
	profile->files = g_array_new(FALSE, FALSE, sizeof(ProfileFile));
	profile->functions = g_array_new(FALSE, FALSE, sizeof(ProfileFunction));
	profile->code = g_array_new(FALSE, FALSE, sizeof(ProfileCode));
	profile->labels = g_array_new(FALSE, FALSE, sizeof(ProfileLabel));
	profile->frames = g_array_new(FALSE, FALSE, sizeof(ProfileFrame));
	profile->locations = g_array_new(FALSE, FALSE, sizeof(ProfileLocation));
	profile->stacks = g_array_new(FALSE, FALSE, sizeof(ProfileStack));
	profile->processes = g_array_new(FALSE, FALSE, sizeof(ProfileProcess));
	profile->threads = g_array_new(FALSE, FALSE, sizeof(ProfileThread));
	profile->waits = g_array_new(FALSE, FALSE, sizeof(ProfileWait));
	profile->holds = g_array_new(FALSE, FALSE, sizeof(ProfileHold));
	profile->samples = g_array_new(FALSE, FALSE, sizeof(ProfileSample));
	profile->renamed = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	profile->probes = g_array_new(FALSE, FALSE, sizeof(ProfileProbe));
	profile->visits = g_array_new(FALSE, FALSE, sizeof(ProfileVisits));
	profile->spans = g_array_new(FALSE, FALSE, sizeof(ProfileSpan));
	profile->events = g_array_new(FALSE, FALSE, sizeof(ProfileEvent));
	profile->allocations = g_array_new(FALSE, FALSE, sizeof(ProfileAllocation));
	profile->gauges = g_array_new(FALSE, FALSE, sizeof(ProfileGauge));
	profile->heap_sites = g_array_new(FALSE, FALSE, sizeof(ProfileHeapSite));
	g_array_set_clear_func(profile->probes, probe_clear);
	g_array_set_clear_func(profile->files, file_clear);
	g_array_set_clear_func(profile->code, code_clear);
	add_reserved_entries(profile);
	return profile;
}

void profile_free(Profile *profile)
{
	if (!profile)
		return;
	struct ProfileIndex *index = profile->index;
	GArray *arrays[] = { profile->modules,     profile->files,     profile->functions,
		                 profile->code,        profile->frames,    profile->locations,
		                 profile->stacks,      profile->processes, profile->threads,
		                 profile->waits,       profile->holds,     profile->samples,
		                 profile->renamed,     profile->labels,    profile->probes,
		                 profile->visits,      profile->spans,     profile->events,
		                 profile->allocations, profile->gauges,    profile->heap_sites };
	GHashTable *tables[] = { index->files,  index->functions, index->locations,
		                     index->stacks, index->waits,     index->holds };

	for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
		g_array_unref(arrays[i]);
	for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
		g_hash_table_unref(tables[i]);
	g_ptr_array_unref(profile->notes);
	g_string_chunk_free(index->strings);
	g_free(index);
	g_free(profile);
}

const char *profile_string(Profile *profile, const char *text)
{
	return g_string_chunk_insert_const(profile->index->strings, text ? text : "");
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

bool profile_name_is_address(const char *name, const ProfileModule *module)
{
	return g_str_has_prefix(name, module->name) &&
	       g_str_has_prefix(name + strlen(module->name), "+0x");
}

uint32_t profile_add_module(Profile *profile, const char *path, const char *build_id)
{
	ProfileModule module = {
		.path = profile_string(profile, path),
		.build_id = profile_string(profile, build_id),
		.symbols = profile_string(profile, ""),
		.advice = profile_string(profile, ""),
	};
	const char *slash = strrchr(module.path, '/');

	module.name = profile_string(profile, slash ? slash + 1 : module.path);
	return append(profile->modules, &module);
}

uint32_t profile_add_process(Profile *profile, int32_t pid, const char *name, const char *command)
{
	ProfileProcess process = { pid, profile_string(profile, name),
		                       profile_string(profile, command) };

	return append(profile->processes, &process);
}

uint32_t profile_add_thread(Profile *profile, uint32_t process, int32_t tid, const char *name)
{
	ProfileThread thread = { process, tid, profile_string(profile, name) };

	return append(profile->threads, &thread);
}

uint32_t profile_add_wait(Profile *profile, const ProfileWait *wait)
{
	ProfileWait entry = *wait;

	entry.call = profile_string(profile, wait->call);
	entry.object = profile_string(profile, wait->object);
	entry.symbol = profile_string(profile, wait->symbol);
	return append(profile->waits, &entry);
}

uint32_t profile_add_location(Profile *profile, uint32_t module, uint64_t address)
{
	return append(profile->locations, &(ProfileLocation){ .address = address, .module = module });
}

uint32_t profile_intern_file(Profile *profile, const char *path)
{
	ProfileFile file = { .path = profile_string(profile, path) };

	return intern(profile->index->files, (Key){ { (uintptr_t)file.path } }, profile->files, &file);
}

uint32_t profile_intern_function(Profile *profile, const ProfileFunction *function)
{
	ProfileFunction entry = *function;

	entry.name = profile_string(profile, function->name);
	Key key = { { (uintptr_t)entry.name, entry.module, (uint64_t)entry.file << 32 | entry.line } };
	return intern(profile->index->functions, key, profile->functions, &entry);
}

uint32_t profile_intern_location(Profile *profile, uint32_t module, uint64_t address)
{
	ProfileLocation location = { .address = address, .module = module };

	return intern(profile->index->locations, (Key){ { module, address } }, profile->locations,
	              &location);
}

uint32_t profile_intern_stack(Profile *profile, uint32_t parent, uint32_t location)
{
	ProfileStack stack = { parent, location };

	return intern(profile->index->stacks, (Key){ { parent, location } }, profile->stacks, &stack);
}

uint32_t profile_intern_wait(Profile *profile, const char *call, const char *object)
{
	ProfileWait wait = { profile_string(profile, call), profile_string(profile, object),
		                 .symbol = profile_string(profile, "") };
	Key key = { { (uintptr_t)wait.call, (uintptr_t)wait.object } };

	return intern(profile->index->waits, key, profile->waits, &wait);
}

uint32_t profile_intern_hold(Profile *profile, uint32_t rest, uint32_t wait)
{
	ProfileHold hold = { rest, wait };

	return intern(profile->index->holds, (Key){ { rest, wait } }, profile->holds, &hold);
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

void profile_add_code(Profile *profile, const ProfileCode *code)
{
	ProfileCode entry = *code;

	if (code->module == NO_MODULE)
		entry.module = profile_function(profile, code->function)->module;
	g_bytes_ref(code->bytes);
	if (code->lines)
		g_bytes_ref(code->lines);
	append(profile->code, &entry);
}

void profile_add_label(Profile *profile, const ProfileLabel *label)
{
	ProfileLabel entry = *label;

	entry.name = profile_string(profile, label->name);
	entry.suffix = profile_string(profile, label->suffix);
	append(profile->labels, &entry);
}

uint32_t profile_add_probe(Profile *profile, const char *name, uint32_t module, uint64_t address)
{
	ProfileProbe probe = { profile_string(profile, name), module, address,
		                   .reason = profile_string(profile, "") };

	return append(profile->probes, &probe);
}

void profile_probe_add_timing(ProfileProbe *probe, const ProfileTiming *timing)
{
	ProfileTiming *sum = &probe->timing;

	if (timing->calls > 0) {
		sum->min_ns = sum->calls > 0 ? MIN(sum->min_ns, timing->min_ns) : timing->min_ns;
		sum->max_ns = MAX(sum->max_ns, timing->max_ns);
	}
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
	char *kept = g_string_chunk_insert_const(profile->index->strings, note);

	if (!g_ptr_array_find(profile->notes, kept, NULL))
		g_ptr_array_add(profile->notes, kept);
}
