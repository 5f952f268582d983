#include "record/wait_table.h"

#include <inttypes.h>

/* After an exec or a dlclose, the same address can be another variable. */
static uint32_t lock_id(const StackTable *table, uint32_t process, const MapsSpan *maps,
                        const char *call, uint64_t address, WaitRole role)
{
	Profile *profile = table->profile;
	CodeAddress place = maps_span_find_variable(maps, address);
	/* Never 0, as the last part is in the keys of profile_intern_wait(). */
	uint64_t owner = (process + UINT64_C(1)) << 32 | (place.module ? place.module->index + 1 : 0);
	uint32_t id = profile_id_for(profile, TABLE_WAITS, (Key){ { address, place.address, owner } });

	if (id == profile->waits->len) {
		g_autofree char *object = g_strdup_printf("0x%" PRIx64, address);
		profile_add_wait(profile, &(ProfileWait){ call, object, role == ROLE_GIL ? "GIL" : NULL,
		                                          .pid = profile_process(profile, process)->pid });
		if (place.module && role != ROLE_GIL)
			symbolizer_thread_add_variable(table->symbolizer_thread, profile, id, place);
	}
	if (role != ROLE_UNKNOWN && profile_wait(profile, id)->role == ROLE_UNKNOWN) {
		profile_wait(profile, id)->role = role;
		profile->revision++;
	}
	return id;
}

static uint32_t call_id(const StackTable *table, const Capture *capture)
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

/* The futex of a language's queue or event is new for each wait, so its address tells nothing. */
static uint32_t sync_id(Profile *profile, const char *name)
{
	uint32_t id = profile_intern_wait(profile, FUTEX_CALL, name);
	ProfileWait *wait = profile_wait(profile, id);

	wait->symbol = wait->object;
	wait->role = ROLE_SYNC;
	return id;
}

static bool is_futex(const CallContext *context)
{
	return g_strcmp0(context->call, FUTEX_CALL) == 0 && context->object;
}

const char *wait_table_name(const Capture *capture)
{
	return is_futex(&capture->context) && capture->context.role == ROLE_UNKNOWN
	           ? runtime_sample_name_wait(capture->runtimes, capture->chain)
	           : NULL;
}

void wait_table_fill(const StackTable *table, const Capture *capture, const MapsSpan *maps,
                     const char *name, ProfileSample *sample)
{
	uint32_t process = profile_thread(table->profile, sample->thread)->process;
	const CallContext *context = &capture->context;
	const uint64_t *held = context->holds.futexes;

	if (is_futex(context) && name)
		sample->wait = sync_id(table->profile, name);
	else if (is_futex(context))
		sample->wait = lock_id(table, process, maps, FUTEX_CALL,
		                       context->gil.address ?: g_ascii_strtoull(context->object, NULL, 16),
		                       context->role);
	else if (context->call)
		sample->wait = call_id(table, capture);
	for (size_t i = 0; i < HELD_MUTEXES_MOST && held[i]; i++)
		sample->holds =
		    profile_intern_hold(table->profile, sample->holds,
		                        lock_id(table, process, maps, FUTEX_CALL, held[i], ROLE_MUTEX));
	if (context->holds.gil)
		sample->holds = profile_intern_hold(
		    table->profile, sample->holds,
		    lock_id(table, process, maps, FUTEX_CALL, context->holds.gil, ROLE_GIL));
}

uint32_t wait_table_task_id(const StackTable *table, uint32_t process, const MapsSpan *maps,
                            const TaskPlace *place)
{
	if (!place->call)
		return NO_WAIT;
	if (place->mutex) /* its readers and writers share an entry, so it cannot have their calls */
		return lock_id(table, process, maps, "mutex", place->mutex, place->role);
	uint32_t id = profile_intern_wait(table->profile, place->call, NULL);

	profile_wait(table->profile, id)->role = place->role;
	return id;
}
