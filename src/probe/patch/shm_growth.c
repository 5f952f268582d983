#include "probe/patch/shm_growth.h"

#include "module/memory.h"
#include "probe/patch/policy.h"

/* 0 if it cannot be read. */
static uint64_t get(const Instrumentation *instrumentation, const Session *session, size_t offset)
{
	uint64_t value = 0;

	memory_read(hooks_any_thread(session, instrumentation->pid),
	            instrumentation->where.table + offset, &value, sizeof value);
	return value;
}

static void set(const Instrumentation *instrumentation, const Session *session, size_t offset,
                uint64_t value)
{
	instrumentation_set_in_table(instrumentation, hooks_any_thread(session, instrumentation->pid),
	                             offset, value);
}

/* A child of vfork runs the probes in its parent's memory, while the parent cannot be stopped to
 * map more. Waiting for the parent would hold up both. Returns whether that is so now. */
static bool put_off_for_vfork(Instrumentation *instrumentation, const Session *session)
{
	bool waits = hooks_waits_for_vfork(session, instrumentation->pid);

	if (waits != instrumentation->is_put_off)
		set(instrumentation, session, offsetof(ThreadTable, is_put_off), waits);
	return instrumentation->is_put_off = waits;
}

static bool is_new_size(const Instrumentation *instrumentation, uint64_t size)
{
	return size > instrumentation->view.size &&
	       !(instrumentation->size_refused && size >= instrumentation->size_refused);
}

/* Counts stay exact without more room. The browser may have asked for times after the settings. */
static bool needs_room(const Instrumentation *instrumentation, const ShmSettings *settings)
{
	for (uint32_t i = 0; !settings->needs_room && i < instrumentation->placed->len; i++) {
		const GPtrArray *probes = g_array_index(instrumentation->placed, Placed, i).plan->probes;
		for (uint32_t k = 0; k < probes->len; k++)
			if (((const Probe *)probes->pdata[k])->planned & TASK_TIME)
				return true;
	}
	return settings->needs_room;
}

static void reserve(Instrumentation *instrumentation, const Space *space)
{
	uint64_t size = policy_choose_reserve(stop_world_caller(space->world)->tid);

	while (!instrumentation_make_room(instrumentation, space, size))
		size /= 2;
	shm_reader_fit_rings(instrumentation->shm_reader, instrumentation->view.size);
}

void growth_answer(Instrumentation *instrumentation, Session *session, const ShmSettings *settings)
{
	uint64_t size = get(instrumentation, session, offsetof(ThreadTable, size_wanted));
	uint64_t filter = get(instrumentation, session, offsetof(ThreadTable, filter));
	bool grows = is_new_size(instrumentation, size);
	bool may_reserve = filter && needs_room(instrumentation, settings);

	if (!(grows || may_reserve) || put_off_for_vfork(instrumentation, session))
		return;
	g_autoptr(StopWorld) world = hooks_stop_world(session, instrumentation->pid, STOP_RUNNERS);
	Space space;
	bool is_open = stop_world_gather(world, NULL) && space_open(&space, world, false, NULL);

	if (is_open && may_reserve && !space_may_alias_under(&space, filter))
		reserve(instrumentation, &space);
	if (!grows || (is_open && instrumentation_make_room(instrumentation, &space, size)) ||
	    put_off_for_vfork(instrumentation, session))
		return;
	instrumentation->size_refused = size;
	set(instrumentation, session, offsetof(ThreadTable, size_refused), size);
}

void growth_resume(Instrumentation *instrumentation, const Session *session)
{
	if (instrumentation->is_put_off)
		put_off_for_vfork(instrumentation, session);
}
