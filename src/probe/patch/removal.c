#include "probe/patch/removal.h"

#include "os/proc_maps.h"
#include "probe/patch/patching.h"
#include "probe/patch/shared_code.h"

/* A thread without TLS may still point to the agent's `dummy_tls`. False if one did and there are
 * other threads, which may have inherited the pointer. */
static bool take_back_dummy_tls(const StopWorld *world, const GPtrArray *areas)
{
	bool all_seen = true;

	for (uint32_t i = 0; i < world->threads->len; i++) {
		WorldThread *thread = stop_world_thread(world, i);
		for (uint32_t k = 0; k < areas->len; k++) {
			AreaExtent table = ((const ProbeArea *)areas->pdata[k])->header.data[0];
			if (thread->stopped && thread->thread_pointer - table.start < table.size) {
				stop_world_set_thread_pointer(thread, 0);
				all_seen = world->threads->len == 1;
			}
		}
	}
	return all_seen;
}

static bool has_last_patches(const GPtrArray *areas)
{
	for (uint32_t i = 0; i < areas->len; i++) {
		const ProbeArea *area = areas->pdata[i];
		for (uint32_t k = 0; k < area->header.patch_count; k++)
			if (area->patches[k].goes_last)
				return true;
	}
	return false;
}

/* The shared memory's first view goes last, since the other views are found through it. */
static void unmap_area(const AddressSpace *space, const Maps *maps, const AreaHeader *header)
{
	AreaExtent first_view = header->data[1];
	g_autoptr(GArray) views =
	    first_view.start ? address_space_list_views(space->world, first_view.start) : NULL;

	for (uint32_t i = 0; views && i < views->len; i++) {
		const MapsLine *view = &g_array_index(views, MapsLine, i);
		if (view->start - first_view.start >= first_view.size)
			address_space_unmap(space, (AreaExtent){ view->start, view->end - view->start });
	}
	for (size_t i = 0; i < G_N_ELEMENTS(header->data); i++) {
		const DataMapping *mapping = maps_find_data(maps, header->data[i].start);
		if (mapping && header->data[i].size <= mapping->end - header->data[i].start)
			address_space_unmap(space, header->data[i]);
	}
	address_space_unmap(space, (AreaExtent){ header->address, header->size });
}

static bool restore_code(StopWorld *world, const GPtrArray *areas)
{
	g_autoptr(GArray) shared = shared_code_list(world);
	g_autoptr(GArray) unprotected = shared_code_unprotect(world, shared, areas);

	if (has_last_patches(areas) && patching_take_out(world, areas, shared, true))
		patching_evacuate(world, areas);
	bool is_restored = patching_take_out(world, areas, shared, false);

	shared_code_protect(world, unprotected);
	return is_restored;
}

static bool remove_probes(StopWorld *world, const RemovalCheck *check, bool *is_vacated)
{
	g_autoptr(Maps) maps = hooks_maps(hooks_session(world), world->pid, true);
	AddressSpace space;

	*is_vacated = !maps || maps->areas->len == 0;
	if (*is_vacated)
		return true;
	if (!restore_code(world, maps->areas))
		return false;
	*is_vacated = patching_evacuate(world, maps->areas);
	if (check && check->has_other_jumps(check->context, world))
		return false;
	if (!*is_vacated || !take_back_dummy_tls(world, maps->areas) ||
	    !address_space_open(&space, world, false, NULL))
		return true;
	/* The agent's area goes last: it takes all views with it, single-thread pages included. */
	for (int is_agent = 0; is_agent < 2; is_agent++) {
		for (uint32_t i = 0; i < maps->areas->len; i++) {
			const AreaHeader *header = &((const ProbeArea *)maps->areas->pdata[i])->header;
			if ((header->owner == header->serial) == is_agent)
				unmap_area(&space, maps, header);
		}
	}
	address_space_restore_cave(&space);
	return true;
}

/* A child forked just before its parent's code was restored still has the jumps. */
static void clean_late_children(Session *session)
{
	g_autoptr(GArray) pids = hooks_take_late_children(session);

	for (uint32_t i = 0; i < pids->len; i++) {
		pid_t pid = g_array_index(pids, pid_t, i);
		g_autoptr(StopWorld) child = hooks_stop_world(session, pid, STOP_SCOPE_ALL);
		g_autoptr(Maps) maps = stop_world_stop(child, NULL) ? hooks_maps(session, pid, true) : NULL;
		g_autoptr(GArray) shared = shared_code_list(child);

		if (maps)
			patching_take_out(child, maps->areas, shared, false);
		stop_world_detach(child);
	}
}

bool removal_run(StopWorld *world, const RemovalCheck *check, bool *is_vacated)
{
	bool restored = remove_probes(world, check, is_vacated);

	clean_late_children(hooks_session(world));
	return restored;
}
