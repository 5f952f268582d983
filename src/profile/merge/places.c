#include "profile/merge/places.h"

#include <string.h>

#include "profile/key.h"
#include "profile/line_map.h"
#include "profile/merge/builds.h"
#include "profile/merge/probes.h"

#define GENERATED_CODE "[jit]"

struct PlaceMerger {
	Profile *sum;
	Builds *builds;
	ProbeMerger *probes;
	/* Of ProfileFunction. The sum's functions are only those of them that a frame has. */
	GArray *declarations;
	GHashTable *homes, *declaration_ids, *code_ids, *label_ids; /* Key tables */
	GHashTable *location_ids; /* by the bytes of address and frames */
};

/* One input, and the sum's ids for its own. */
typedef struct {
	PlaceMerger *merger;
	const Profile *input;
	const char *name;
	uint32_t *modules, *functions, *locations;
	GHashTable *file_numbers; /* a Key table, from a file and a module to an index in `files` */
	GArray *files;
} Copy;

PlaceMerger *place_merger_new(Profile *sum, GPtrArray *differences)
{
	PlaceMerger *merger = g_new(PlaceMerger, 1);

	*merger = (PlaceMerger){
		.sum = sum,
		.builds = builds_new(sum, differences),
		.probes = probe_merger_new(sum),
		.declarations = g_array_new(FALSE, FALSE, sizeof(ProfileFunction)),
		.homes = key_table_new(),
		.declaration_ids = key_table_new(),
		.code_ids = key_table_new(),
		.label_ids = key_table_new(),
		.location_ids =
		    g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL),
	};
	return merger;
}

void place_merger_free(PlaceMerger *merger)
{
	if (!merger)
		return;
	builds_free(merger->builds);
	probe_merger_free(merger->probes);
	g_array_unref(merger->declarations);
	g_hash_table_unref(merger->homes);
	g_hash_table_unref(merger->declaration_ids);
	g_hash_table_unref(merger->code_ids);
	g_hash_table_unref(merger->label_ids);
	g_hash_table_unref(merger->location_ids);
	g_free(merger);
}

/* `file` is the input's, and `module` the sum's. */
static uint32_t copy_file(Copy *copy, uint32_t file, uint32_t module)
{
	uint32_t number =
	    key_table_intern(copy->file_numbers, (Key){ { file, module } }, copy->files->len);

	if (number == copy->files->len) {
		uint32_t id = builds_add_file(copy->merger->builds, profile_file(copy->input, file), module,
		                              copy->name);
		g_array_append_val(copy->files, id);
	}
	return g_array_index(copy->files, uint32_t, number);
}

/* A function as it was first seen, in any build. It comes with the sum's module and the input's
 * file. */
static ProfileFunction declare(Copy *copy, ProfileFunction function)
{
	PlaceMerger *merger = copy->merger;
	const ProfileModule *module = profile_module(merger->sum, function.module);
	const char *path =
	    builds_compiled_path(merger->builds, profile_file(copy->input, function.file)->path);

	function.name = profile_string(merger->sum, function.name);
	Key home = { { (uintptr_t)module->name, (uintptr_t)path,
		           profile_name_is_address(function.name, module) ? function.module : NO_MODULE } };
	Key key = { { (uintptr_t)function.name, function.line,
		          key_table_intern(merger->homes, home, g_hash_table_size(merger->homes)) } };
	uint32_t id = key_table_intern(merger->declaration_ids, key, merger->declarations->len);

	if (id == merger->declarations->len) {
		function.file = copy_file(copy, function.file, function.module);
		g_array_append_val(merger->declarations, function);
	}
	return g_array_index(merger->declarations, ProfileFunction, id);
}

static uint32_t *copy_functions(Copy *copy)
{
	uint32_t *ids = g_new(uint32_t, copy->input->functions->len);

	for (uint32_t id = 0; id < copy->input->functions->len; id++) {
		ProfileFunction function = *profile_function(copy->input, id);

		function.module = copy->modules[function.module];
		function = declare(copy, function);
		ids[id] = profile_intern_function(copy->merger->sum, &function);
	}
	return ids;
}

static GBytes *copy_lines(Copy *copy, const ProfileCode *code, uint32_t module)
{
	g_autoptr(LineMap) map = line_map_decode(copy->input, code);

	for (guint i = 0; i < map->calls->len; i++) {
		LineCall *call = &g_array_index(map->calls, LineCall, i);
		ProfileFunction callee = { call->name, module, call->declared_file, call->declared_line };

		call->file = copy_file(copy, call->file, module);
		call->declared_file = declare(copy, callee).file;
	}
	for (guint i = 0; i < map->spans->len; i++) {
		LineSpan *span = &g_array_index(map->spans, LineSpan, i);
		span->file = copy_file(copy, span->file, module);
	}
	return line_map_encode(map);
}

static void copy_code(Copy *copy, const ProfileCode *code)
{
	Profile *sum = copy->merger->sum;
	uint32_t module = copy->modules[code->module];
	Key key = { { module, code->address } };

	if (key_table_intern(copy->merger->code_ids, key, sum->code->len) < sum->code->len)
		return;
	g_autoptr(GBytes) lines = code->lines ? copy_lines(copy, code, module) : NULL;
	profile_add_code(sum, &(ProfileCode){ copy->functions[code->function], code->address,
	                                      code->bytes, lines, module });
}

static void copy_label(Copy *copy, ProfileLabel label)
{
	Profile *sum = copy->merger->sum;

	label.module = copy->modules[label.module];
	if (key_table_intern(copy->merger->label_ids, (Key){ { label.module, label.address } },
	                     sum->labels->len) == sum->labels->len)
		profile_add_label(sum, &label);
}

/* An address can have other frames in another input: it may have had no name yet, or its source
 * another text. Those of generated code mean nothing beyond their run. */
static uint32_t copy_location(Copy *copy, const ProfileLocation *location)
{
	Profile *sum = copy->merger->sum;
	uint32_t module = copy->modules[location->module], count = MAX(location->frame_count, 1);
	bool is_generated = strcmp(profile_module(sum, module)->path, GENERATED_CODE) == 0;
	struct {
		uint64_t address;
		uint32_t module;
		ProfileFrame frames[];
	} *place = NULL;
	size_t size = sizeof *place + count * sizeof(ProfileFrame);

	place = g_malloc0(size);
	place->address = is_generated ? 0 : location->address;
	place->module = module;
	for (uint32_t i = 0; i < location->frame_count; i++) {
		const ProfileFrame *frame = profile_frame(copy->input, location->first_frame + i);
		place->frames[i] = (ProfileFrame){ copy->functions[frame->function],
			                               copy_file(copy, frame->file, module), frame->line };
	}
	g_autoptr(GBytes) key = g_bytes_new_take(place, size);
	uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(copy->merger->location_ids, key));

	if (id == 0) {
		id = profile_add_location(sum, module, place->address);
		profile_name_location(sum, id, place->frames, count);
		g_hash_table_insert(copy->merger->location_ids, g_bytes_ref(key), GUINT_TO_POINTER(id));
	}
	return id;
}

static void copy_probes(Copy *copy)
{
	const Profile *input = copy->input;
	g_autofree uint32_t *ids = g_new0(uint32_t, input->probes->len + 1);

	for (uint32_t id = 0; id < input->probes->len; id++) {
		ProfileProbe probe = *profile_probe(input, id);

		probe.module = copy->modules[probe.module];
		probe.location = copy->locations[probe.location];
		ids[id] = probe_merger_add(copy->merger->probes, &probe);
	}
	for (uint32_t id = 0; id < input->visits->len; id++) {
		ProfileVisits visits = *profile_visits(input, id);

		visits.file =
		    copy_file(copy, visits.file, copy->modules[profile_probe(input, visits.probe)->module]);
		visits.probe = ids[visits.probe];
		probe_merger_add_visits(copy->merger->probes, &visits);
	}
	probe_merger_end_input(copy->merger->probes, input);
}

static uint32_t *copy_stacks(Copy *copy)
{
	const Profile *input = copy->input;
	uint32_t *ids = g_new0(uint32_t, input->stacks->len);

	for (uint32_t id = STACK_EMPTY + 1; id < input->stacks->len; id++) {
		const ProfileStack *stack = profile_stack(input, id);
		ids[id] = profile_intern_stack(copy->merger->sum, ids[stack->parent],
		                               copy->locations[stack->location]);
	}
	return ids;
}

uint32_t *place_merger_add(PlaceMerger *merger, const Profile *input, const char *name)
{
	g_autofree uint32_t *modules = builds_add_modules(merger->builds, input, name);
	g_autoptr(GHashTable) file_numbers = key_table_new();
	g_autoptr(GArray) files = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	g_autofree uint32_t *locations = g_new0(uint32_t, input->locations->len);
	Copy copy = { merger, input, name, modules, NULL, locations, file_numbers, files };
	g_autofree uint32_t *functions = copy_functions(&copy);

	copy.functions = functions;
	for (uint32_t id = 0; id < input->code->len; id++)
		copy_code(&copy, profile_code(input, id));
	for (uint32_t id = 0; id < input->labels->len; id++)
		copy_label(&copy, *profile_label(input, id));
	for (uint32_t id = LOCATION_INCOMPLETE + 1; id < input->locations->len; id++)
		locations[id] = copy_location(&copy, profile_location(input, id));
	copy_probes(&copy);
	return copy_stacks(&copy);
}
