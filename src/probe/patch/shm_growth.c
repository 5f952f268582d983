#include "probe/patch/shm_growth.h"

#include "os/memory.h"
#include "probe/patch/policy.h"

/* Reads a word of the agent's ThreadTable; 0 on failure. */
static uint64_t get(const Instrumentation *process, const Session *session, size_t offset)
{
	uint64_t value = 0;

	memory_read(hooks_any_thread(session, process->pid), process->load.table + offset, &value,
	            sizeof value);
	return value;
}

static void set(const Instrumentation *process, const Session *session, size_t offset,
                uint64_t value)
{
	instrumentation_set_in_table(process, hooks_any_thread(session, process->pid), offset, value);
}

/* A child of vfork runs the probes in its parent's memory, while the parent cannot be stopped to
 * map more; waiting for it would block both. Returns whether growth is deferred for that reason. */
static bool defer_for_vfork(Instrumentation *process, const Session *session)
{
	bool waits = hooks_waits_for_vfork(session, process->pid);

	if (waits != process->is_growth_deferred)
		set(process, session, offsetof(ThreadTable, is_growth_deferred), waits);
	return process->is_growth_deferred = waits;
}

static bool is_new_size(const Instrumentation *process, uint64_t size)
{
	return size > process->view.size && !(process->size_refused && size >= process->size_refused);
}

/* Only times and allocations need room. The live browser can ask for times that `settings` lack. */
static bool needs_room(const Instrumentation *process, const ShmSettings *settings)
{
	for (uint32_t i = 0; !settings->needs_room && i < process->stub_areas->len; i++) {
		const GPtrArray *probes = g_array_index(process->stub_areas, StubArea, i).plan->probes;
		for (uint32_t k = 0; k < probes->len; k++)
			if (((const Probe *)probes->pdata[k])->planned & TASK_TIME)
				return true;
	}
	return settings->needs_room;
}

static void reserve(Instrumentation *process, const AddressSpace *space)
{
	uint64_t size = policy_choose_reserve(stop_world_caller(space->world)->tid);

	while (!instrumentation_grow_view(process, space, size))
		size /= 2;
	shm_reader_fit_rings(process->shm_reader, process->view.size);
}

void shm_growth_answer(Instrumentation *process, Session *session, const ShmSettings *settings)
{
	uint64_t size = get(process, session, offsetof(ThreadTable, size_wanted));
	uint64_t filter = get(process, session, offsetof(ThreadTable, filter));
	bool grows = is_new_size(process, size);
	bool may_reserve = filter && needs_room(process, settings);

	if (!(grows || may_reserve) || defer_for_vfork(process, session))
		return;
	g_autoptr(StopWorld) world = hooks_stop_world(session, process->pid, STOP_SCOPE_RUNNING);
	AddressSpace space;
	bool is_open = stop_world_stop(world, NULL) && address_space_open(&space, world, false, NULL);

	if (is_open && may_reserve && !address_space_may_alias(&space, filter))
		reserve(process, &space);
	if (!grows || (is_open && instrumentation_grow_view(process, &space, size)) ||
	    defer_for_vfork(process, session))
		return;
	process->size_refused = size;
	set(process, session, offsetof(ThreadTable, size_refused), size);
}

void shm_growth_resume(Instrumentation *process, const Session *session)
{
	if (process->is_growth_deferred)
		defer_for_vfork(process, session);
}
