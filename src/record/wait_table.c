#include "record/wait_table.h"

#include <inttypes.h>

WaitTable wait_table_init(SymbolizerThread *symbolizer_thread)
{
	return (WaitTable){ symbolizer_thread,
		                .futexes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL) };
}

void wait_table_clear(WaitTable *table)
{
	g_hash_table_unref(table->futexes);
}

void wait_table_begin(WaitTable *table, Profile *profile)
{
	table->profile = profile;
	g_hash_table_remove_all(table->futexes);
}

/* After an exec or a dlclose, the same address can be another variable. */
static uint32_t futex_id(WaitTable *table, uint32_t process, const MapsSpan *maps, uint64_t address,
                         WaitRole role)
{
	Profile *profile = table->profile;
	CodeAddress place = maps_span_find_variable(maps, address);
	g_autofree char *key = g_strdup_printf("%u:%" PRIx64 ":%p:%" PRIx64, process, address,
	                                       (void *)place.module, place.address);
	uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(table->futexes, key));

	if (id == NO_WAIT) {
		g_autofree char *object = g_strdup_printf("0x%" PRIx64, address);
		id = profile_add_wait(
		    profile,
		    &(ProfileWait){ FUTEX_CALL, object, .pid = profile_process(profile, process)->pid });
		g_hash_table_insert(table->futexes, g_steal_pointer(&key), GUINT_TO_POINTER(id));
		if (place.module)
			symbolizer_thread_add_variable(table->symbolizer_thread, profile, id, place);
	}
	if (role != ROLE_UNKNOWN && profile_wait(profile, id)->role == ROLE_UNKNOWN) {
		profile_wait(profile, id)->role = role;
		profile->revision++;
	}
	return id;
}

static uint32_t call_id(WaitTable *table, const Capture *capture)
{
	uint32_t next_id = table->profile->waits->len;
	uint32_t id =
	    profile_intern_wait(table->profile, capture->context.call, capture->context.object);

	if (id == next_id && capture->context.object &&
	    g_str_has_prefix(capture->context.object, "socket:["))
		symbolizer_thread_add_socket(table->symbolizer_thread, table->profile, id,
		                             capture->thread->pid);
	return id;
}

void wait_table_fill(WaitTable *table, const Capture *capture, const MapsSpan *maps,
                     ProfileSample *sample)
{
	uint32_t process = profile_thread(table->profile, sample->thread)->process;
	const uint64_t *held = capture->context.holds.futexes;

	if (g_strcmp0(capture->context.call, FUTEX_CALL) == 0 && capture->context.object)
		sample->wait =
		    futex_id(table, process, maps, g_ascii_strtoull(capture->context.object, NULL, 16),
		             capture->context.role);
	else if (capture->context.call)
		sample->wait = call_id(table, capture);
	for (size_t i = 0; i < HELD_MUTEXES_MOST && held[i]; i++)
		sample->holds = profile_intern_hold(table->profile, sample->holds,
		                                    futex_id(table, process, maps, held[i], ROLE_MUTEX));
}
