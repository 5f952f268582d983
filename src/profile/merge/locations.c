#include "profile/merge/locations.h"

#include <string.h>

#include "profile/line_map.h"

#define GENERATED_CODE "[jit]"

LocationMerger location_merger_init(ProfileSum *sum, Builds *builds)
{
	return (LocationMerger){
		.sum = sum,
		.builds = builds,
		.declarations = g_array_new(FALSE, FALSE, sizeof(ProfileFunction)),
		.declaration_ids = key_table_new(),
		.scopes = key_table_new(),
		.location_ids =
		    g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL),
	};
}

void location_merger_clear(LocationMerger *merger)
{
	g_array_unref(merger->declarations);
	g_hash_table_unref(merger->declaration_ids);
	g_hash_table_unref(merger->scopes);
	g_hash_table_unref(merger->location_ids);
}

/* Returns a function as it was first seen, in any build. `function` has the sum's module and the
 * input's file. */
static ProfileFunction declare(LocationMerger *merger, ProfileFunction function)
{
	ProfileSum *sum = merger->sum;
	const ProfileModule *module = profile_module(sum->profile, function.module);
	const char *path = builds_compiled_path(merger->builds, function.file);

	function.name = profile_string(sum->profile, function.name);
	Key scope = { { (uintptr_t)module->name, (uintptr_t)path,
		            profile_name_is_address(function.name, module) ? function.module
		                                                           : NO_MODULE } };
	Key key = { { (uintptr_t)function.name, function.line,
		          key_table_intern(merger->scopes, scope, g_hash_table_size(merger->scopes)) } };
	uint32_t id = key_table_intern(merger->declaration_ids, key, merger->declarations->len);

	if (id == merger->declarations->len) {
		function.file = builds_add_file(merger->builds, function.file, function.module);
		g_array_append_val(merger->declarations, function);
	}
	return g_array_index(merger->declarations, ProfileFunction, id);
}

static uint32_t add_function(LocationMerger *merger, ProfileFunction function)
{
	function.module = merger->sum->ids[TABLE_MODULES][function.module];
	function = declare(merger, function);
	return profile_intern_function(merger->sum->profile, &function);
}

/* The line map of a piece of the input's code, with the sum's files. */
static GBytes *translate_lines(LocationMerger *merger, const ProfileCode *code)
{
	g_autoptr(LineMap) map = line_map_decode(merger->sum->input, code);
	uint32_t module = merger->sum->ids[TABLE_MODULES][code->module];

	for (guint i = 0; i < map->calls->len; i++) {
		LineCall *call = &g_array_index(map->calls, LineCall, i);
		ProfileFunction callee = { call->name, module, call->declared_file, call->declared_line };

		call->file = builds_add_file(merger->builds, call->file, module);
		call->declared_file = declare(merger, callee).file;
	}
	for (guint i = 0; i < map->spans->len; i++) {
		LineSpan *span = &g_array_index(map->spans, LineSpan, i);
		span->file = builds_add_file(merger->builds, span->file, module);
	}
	return line_map_encode(map);
}

/* The addresses of generated or interpreted code mean nothing beyond their run. */
static bool is_generated(const ProfileSum *sum, uint32_t input_module)
{
	const ProfileModule *module = profile_module(sum->input, input_module);

	return strcmp(module->path, GENERATED_CODE) == 0 || profile_module_is_interpreted(module);
}

static void add_code(LocationMerger *merger, const ProfileCode *code)
{
	Profile *profile = merger->sum->profile;
	uint32_t next = profile->code->len;

	if (is_generated(merger->sum, code->module))
		return;
	if (sum_add(merger->sum, TABLE_CODE, code) == next && code->lines)
		profile_code(profile, next)->lines = translate_lines(merger, code);
}

/* An address can have other frames in another input: it may have had no name yet, or its source
 * another text. */
static uint32_t add_location(LocationMerger *merger, const ProfileLocation *location)
{
	ProfileSum *sum = merger->sum;
	uint32_t module = sum->ids[TABLE_MODULES][location->module];
	uint32_t count = MAX(location->frame_count, 1);
	struct {
		uint64_t address;
		uint32_t module;
		ProfileFrame frames[];
	} *whole = NULL;
	size_t size = sizeof *whole + count * sizeof(ProfileFrame);

	whole = g_malloc0(size);
	whole->address = is_generated(sum, location->module) ? 0 : location->address;
	whole->module = module;
	for (uint32_t i = 0; i < location->frame_count; i++) {
		const ProfileFrame *frame = profile_frame(sum->input, location->first_frame + i);
		whole->frames[i] =
		    (ProfileFrame){ sum->ids[TABLE_FUNCTIONS][frame->function],
			                builds_add_file(merger->builds, frame->file, module), frame->line };
	}
	g_autoptr(GBytes) key = g_bytes_new_take(whole, size);
	uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(merger->location_ids, key));

	if (id == 0) {
		id = profile_add_location(sum->profile, module, whole->address);
		profile_name_location(sum->profile, id, whole->frames, count);
		g_hash_table_insert(merger->location_ids, g_bytes_ref(key), GUINT_TO_POINTER(id));
	}
	return id;
}

void location_merger_add(LocationMerger *merger)
{
	const Profile *input = merger->sum->input;
	uint32_t *functions = sum_new_ids(merger->sum, TABLE_FUNCTIONS);
	uint32_t *locations = sum_new_ids(merger->sum, TABLE_LOCATIONS);

	for (uint32_t id = 0; id < input->functions->len; id++)
		functions[id] = add_function(merger, *profile_function(input, id));
	for (uint32_t id = 0; id < input->code->len; id++)
		add_code(merger, profile_code(input, id));
	for (uint32_t id = LOCATION_INCOMPLETE + 1; id < input->locations->len; id++)
		locations[id] = add_location(merger, profile_location(input, id));
}
