#include "record/jit_locations.h"

#include "module/address_search.h"
#include "module/jitdump/jitdump.h"

/* Saved code is found by its address, so functions that overlap are saved in different planes: the
 * bits above an address. Registered objects have the low planes. In the last one, which has no
 * code, a location's id stands for its address. */
enum { ADDRESS_BITS = 48, FIRST_SPARE_PLANE = 0x8000, PLANE_WITHOUT_CODE = 0xffff };

typedef struct {
	uint64_t address;
	JitFunction *function; /* that a jitdump file had there; owned, or NULL */
	uint32_t id;
	int64_t first_ns, last_ns; /* of its samples */
} JitLocation;

/* The generated code of one process. */
typedef struct {
	Module *module;
	Jitdump *dump;        /* held; NULL if it has none */
	GPtrArray *locations; /* JitLocation */
	GHashTable *open;     /* the set of those that take further samples */
	GHashTable *planes;   /* JitFunction, with a reference, to its plane */
	GTree *first_plane;   /* a set of JitFunction, by address */
	uint32_t spare_planes_used;
} JitProcess;

struct JitLocations {
	SymbolizerThread *symbolizer_thread;
	Profile *profile;
	GHashTable *processes; /* Module to JitProcess */
};

static guint location_hash(const void *key)
{
	const JitLocation *location = key;

	return g_int64_hash(&location->address) ^ g_direct_hash(location->function);
}

static gboolean location_equal(const void *left, const void *right)
{
	const JitLocation *a = left, *b = right;

	return a->address == b->address && a->function == b->function;
}

static void location_free(void *data)
{
	JitLocation *location = data;

	jit_function_unref(location->function);
	g_free(location);
}

static JitProcess *process_new(Module *module)
{
	JitProcess process = {
		.module = module,
		.locations = g_ptr_array_new_with_free_func(location_free),
		.open = g_hash_table_new(location_hash, location_equal),
		.planes = g_hash_table_new_full(NULL, NULL, (GDestroyNotify)jit_function_unref, NULL),
		.first_plane = g_tree_new(address_search_compare),
	};

	return g_memdup2(&process, sizeof process);
}

static void process_free(void *data)
{
	JitProcess *process = data;

	g_tree_unref(process->first_plane);
	g_hash_table_unref(process->planes);
	g_hash_table_unref(process->open);
	g_ptr_array_unref(process->locations);
	jitdump_release(process->dump);
	g_free(process);
}

JitLocations *jit_locations_new(SymbolizerThread *symbolizer_thread)
{
	JitLocations locations = { symbolizer_thread,
		                       .processes = g_hash_table_new_full(NULL, NULL, NULL, process_free) };

	return g_memdup2(&locations, sizeof locations);
}

void jit_locations_free(JitLocations *locations)
{
	if (!locations)
		return;
	g_hash_table_unref(locations->processes);
	g_free(locations);
}

void jit_locations_begin(JitLocations *locations, Profile *profile)
{
	locations->profile = profile;
	g_hash_table_remove_all(locations->processes);
}

/* Sets `is_new` for a function that has had no location yet. */
static uint64_t plane_of(JitProcess *process, JitFunction *function, bool *is_new)
{
	void *known = NULL;

	*is_new = !g_hash_table_lookup_extended(process->planes, function, NULL, &known);
	if (!*is_new)
		return GPOINTER_TO_UINT(known);
	uint32_t plane = 0;

	if (address_search_tree(process->first_plane, function->start, function->end - 1))
		plane = FIRST_SPARE_PLANE + process->spare_planes_used++;
	else
		g_tree_insert(process->first_plane, function, NULL);
	plane = MIN(plane, PLANE_WITHOUT_CODE);
	g_hash_table_insert(process->planes, jit_function_ref(function), GUINT_TO_POINTER(plane));
	return plane;
}

/* A perf map would name the address by whatever is there now. */
static bool is_left_to_perf_map(const JitProcess *process, uint64_t address)
{
	g_autoptr(JitFunction) later = process->dump ? jitdump_peek(process->dump, address) : NULL;

	return !later;
}

/* No two locations of a recording may have one address. */
static uint32_t new_id(Profile *profile, uint32_t module, uint64_t address, uint64_t plane)
{
	uint32_t next = profile->locations->len;

	if (plane == PLANE_WITHOUT_CODE ||
	    profile_intern_location(profile, module, plane << ADDRESS_BITS | address) != next)
		profile_intern_location(profile, module,
		                        (uint64_t)PLANE_WITHOUT_CODE << ADDRESS_BITS | next);
	return next;
}

static JitLocation *add_location(JitLocations *locations, JitProcess *process, uint32_t module,
                                 const JitLocation *wanted)
{
	JitLocation *location = g_memdup2(wanted, sizeof *wanted);
	CodeAddress place = { process->module, location->address };
	bool is_new = false;
	uint64_t plane = location->function ? plane_of(process, location->function, &is_new)
	                 : process->dump    ? PLANE_WITHOUT_CODE
	                                    : 0;

	jit_function_ref(location->function);
	location->id = new_id(locations->profile, module, place.address, plane);
	g_ptr_array_add(process->locations, location);
	g_hash_table_add(process->open, location);
	if (!location->function && is_left_to_perf_map(process, place.address))
		symbolizer_thread_add(locations->symbolizer_thread, locations->profile, location->id, place,
		                      false);
	else
		symbolizer_thread_add_generated(locations->symbolizer_thread, locations->profile,
		                                location->id, place, location->function,
		                                is_new && plane != PLANE_WITHOUT_CODE);
	return location;
}

uint32_t jit_locations_id(JitLocations *locations, uint32_t module, CodeAddress place,
                          int64_t time_ns)
{
	JitProcess *process = g_hash_table_lookup(locations->processes, place.module);

	if (!process)
		g_hash_table_insert(locations->processes, place.module,
		                    process = process_new(place.module));
	if (!process->dump)
		process->dump = jitdump_hold(place.module->jitdump);
	g_autoptr(JitFunction) function =
	    process->dump ? jitdump_find(process->dump, place.address, time_ns) : NULL;
	JitLocation wanted = { place.address, function, .first_ns = time_ns, .last_ns = time_ns };
	JitLocation *location = g_hash_table_lookup(process->open, &wanted);

	if (!location || symbolizer_thread_is_outdated(locations->symbolizer_thread, location->id))
		location = add_location(locations, process, module, &wanted);
	location->first_ns = MIN(location->first_ns, time_ns);
	location->last_ns = MAX(location->last_ns, time_ns);
	return location->id;
}

/* If the samples of a location prove to be of several functions, it loses its name. Returns false
 * then, since nothing can give it one again. */
static bool review_location(JitLocations *locations, JitProcess *process, JitLocation *location)
{
	if (location->function && location->function->until_ns > location->last_ns)
		return true;
	g_autoptr(JitFunction) first =
	    jitdump_find(process->dump, location->address, location->first_ns);
	g_autoptr(JitFunction) last = jitdump_find(process->dump, location->address, location->last_ns);
	if (!location->function && !first && !last)
		return true;

	if (g_hash_table_lookup(process->open, location) == location)
		g_hash_table_remove(process->open, location);
	jit_function_unref(location->function);
	location->function = first == last ? jit_function_ref(first) : NULL;
	symbolizer_thread_add_generated(locations->symbolizer_thread, locations->profile, location->id,
	                                (CodeAddress){ process->module, location->address },
	                                location->function, false);
	return location->function != NULL;
}

/* Returns whether the process has ended, and no sample of it is still to come. */
static gboolean review_process(void *module G_GNUC_UNUSED, void *data, void *locations)
{
	JitProcess *process = data;
	if (!process->dump)
		return FALSE;

	jitdump_refresh(process->dump);
	for (guint i = process->locations->len; i-- > 0;)
		if (!review_location(locations, process, process->locations->pdata[i]))
			g_ptr_array_remove_index_fast(process->locations, i);
	return process->dump->users == 1;
}

void jit_locations_review(JitLocations *locations)
{
	g_hash_table_foreach_remove(locations->processes, review_process, locations);
}
