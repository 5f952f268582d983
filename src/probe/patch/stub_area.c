#include "probe/patch/stub_area.h"

#include "probe/patch/lost_jumps.h"
#include "probe/patch/policy.h"

/* The module was unloaded, and perhaps loaded again. While its code is being moved, though, the
 * jumps may be only in the copy. */
static bool is_gone(const StubArea *stubs, const Maps *maps, pid_t tid)
{
	return !stubs->plan->is_compiled && stubs->patches->len > 0 &&
	       !lost_jumps_any_left(stubs, tid) && maps &&
	       moved_code_place(maps->moved, stubs->plan->module, stubs->bias) != COPY_IN_PLACE;
}

bool stub_area_is_placed(const Instrumentation *process, const Plan *plan, uint64_t bias,
                         const Maps *maps, pid_t tid)
{
	for (uint32_t i = 0; i < process->stub_areas->len; i++) {
		const StubArea *stubs = &g_array_index(process->stub_areas, StubArea, i);
		if (stubs->plan == plan && stubs->bias == bias && !is_gone(stubs, maps, tid))
			return true;
	}
	return false;
}

/* Compiled code has none: no signal handler throws through it, and it can have thousands of areas.
 */
static bool set_known_area(const Instrumentation *process, const StopWorld *world, uint32_t index,
                           KnownArea area)
{
	return index == AREAS_MAX ||
	       stop_world_write(world, process->agent.start + emit_known_area_offset(index), &area,
	                        sizeof area);
}

/* The lowest free index, so that the agent's list has no gap; AREAS_MAX if there is none. */
static uint32_t find_unused_known_area(const Instrumentation *process)
{
	bool is_used[AREAS_MAX + 1] = { false };
	uint32_t index = 0;

	for (uint32_t i = 0; i < process->stub_areas->len; i++) {
		const StubArea *stubs = &g_array_index(process->stub_areas, StubArea, i);
		is_used[stubs->known_index] |= stubs->area.size > 0;
	}
	while (index < AREAS_MAX && is_used[index])
		index++;
	return index;
}

/* Unmaps the areas of unloaded modules, or a program that keeps reloading one would fill up. */
static void drop_unloaded(Instrumentation *process, const AddressSpace *space)
{
	for (uint32_t i = process->stub_areas->len; i-- > 0 && stop_world_caller(space->world);) {
		const StubArea *stubs = &g_array_index(process->stub_areas, StubArea, i);
		g_autoptr(Maps) maps = hooks_maps(hooks_session(space->world), process->pid, false);
		pid_t tid = stop_world_caller(space->world)->tid;

		if (!is_gone(stubs, maps, tid))
			continue;
		set_known_area(process, space->world, stubs->known_index,
		               (KnownArea){ .start = stubs->area.start });
		/* A library that has hooked the function may have taken our jump into its trampoline. */
		if (!lost_jumps_were_overwritten(stubs, maps, tid))
			address_space_unmap(space,
			                    (AreaExtent){ stubs->area.start,
			                                  stubs->area.size + stubs->single_thread_pages.size });
		g_array_remove_index_fast(process->stub_areas, i);
	}
}

static AreaExtent extent_of(const Plan *plan, uint64_t bias)
{
	return (AreaExtent){ plan->extent.start + bias, plan->extent.end - plan->extent.start };
}

static void record_outcomes(StubArea *stubs, const char **failures)
{
	const Plan *plan = stubs->plan;

	for (uint32_t i = 0; i < plan->units->len; i++) {
		const PatchUnit *unit = plan->units->pdata[i];
		Probe *probe = unit->probe;

		stubs->publishers += unit->publishes && unit->entry_hook && !failures[i];
		if (!probe)
			continue;
		probe->has_changed = true;
		if (!failures[i])
			probe->times_placed += unit->entry_hook != 0;
		else if (!unit->entry_hook)
			probe_drop_tasks(probe, TASKS_WITH_EXITS | TASK_LINES, failures[i]);
		else if (probe->times_placed == 0)
			probe->reading.reason = failures[i];
		else
			probe->reading.was_placed_late = true;
	}
}

/* Maps the area and, right after it, the shared pages that hold the plan's single-thread cells. */
static bool map_area(Instrumentation *process, const AddressSpace *space, Plan *plan,
                     LoadAddresses *load, GError **error)
{
	uint64_t single_thread_offset = process->is_single_threaded && plan->by_cell->len > 0 &&
	                                        address_space_may_alias(space, NO_FILTER)
	                                    ? shm_reader_single_thread_cells(process->shm_reader, plan)
	                                    : 0;
	uint64_t used = MAX(process->shm_reader->shm->used, single_thread_offset);
	AreaExtent *pages = &load->single_thread_pages;
	bool is_single_threaded = single_thread_offset;

	if (!instrumentation_grow_view(process, space, used))
		return policy_refuse(error,
		                     "its limits or its sandbox leave no room for the probes' counts");
	pages->size = is_single_threaded ? whole_pages(plan->by_cell->len * sizeof(uint64_t)) : 0;
	load->single_thread_cells = is_single_threaded;
	g_auto(EmittedArea) draft = emit_area(plan, load, NULL);
	load->area =
	    address_space_map_code(space, draft.bytes->len + pages->size, extent_of(plan, load->bias),
	                           plan->is_compiled && !is_single_threaded, error);
	if (!load->area || !is_single_threaded)
		return load->area;
	pages->start = load->area + draft.bytes->len;
	load->single_thread_cells = pages->start;
	if (address_space_alias(space, process->view.start + single_thread_offset, *pages, error))
		return true;
	address_space_unmap(space, (AreaExtent){ load->area, draft.bytes->len + pages->size });
	return false;
}

/* Stubs jump straight to one another, so they are emitted again to avoid any that is unusable. */
static EmittedArea emit_usable(const StopWorld *world, Plan *plan, const LoadAddresses *load,
                               const char **failures)
{
	bool all_reach = true;

	patching_check(world, plan, load->bias, failures);
	EmittedArea emitted = emit_area(plan, load, failures);
	for (uint32_t i = 0; i < plan->units->len; i++) {
		if (emitted.unreachable[i])
			failures[i] = "it refers to something too far from where its copy could be put";
		all_reach &= !emitted.unreachable[i];
	}
	if (all_reach)
		return emitted;
	emitted_area_clear(&emitted);
	return emit_area(plan, load, failures);
}

static bool write_area(const Instrumentation *process, StubArea *stubs, const AddressSpace *space,
                       Plan *plan, LoadAddresses load, bool is_fresh, GError **error)
{
	g_autofree const char **failures = g_new0(const char *, plan->units->len);
	g_auto(EmittedArea) emitted = emit_usable(space->world, plan, &load, failures);

	stubs->area = (AreaExtent){ load.area, emitted.bytes->len };
	stubs->single_thread_pages = load.single_thread_pages;
	stubs->multi_thread_code = g_steal_pointer(&emitted.multi_thread_code);
	AreaExtent module = extent_of(plan, load.bias);

	if (!stop_world_write(space->world, load.area, emitted.bytes->data, emitted.bytes->len) ||
	    !set_known_area(process, space->world, stubs->known_index,
	                    (KnownArea){ load.area, stubs->area.size, module.start, module.size }))
		return policy_refuse(error, "its memory cannot be written");
	/* Samples that are taken from here on must find the area. */
	maps_unref(hooks_maps(hooks_session(space->world), space->world->pid, true));
	patching_put_in(space->world, plan, load.bias, load.area, emitted.patches, is_fresh, failures);
	for (uint32_t i = 0; i < emitted.patches->len; i++)
		if (!failures[g_array_index(emitted.patches, AreaPatch, i).group])
			g_array_append_val(stubs->patches, g_array_index(emitted.patches, AreaPatch, i));
	record_outcomes(stubs, failures);
	return true;
}

bool stub_area_place(Instrumentation *process, StopWorld *world, Plan *plan, uint64_t bias,
                     bool is_fresh, GError **error)
{
	StubArea stubs = { plan, bias, .patches = g_array_new(FALSE, FALSE, sizeof(AreaPatch)) };
	LoadAddresses load = process->load;
	AddressSpace space;

	load.bias = bias;
	bool done = address_space_open(&space, world, true, error) &&
	            (shm_reader_assign_cells(process->shm_reader, plan, &load.first_cell) ||
	             policy_refuse(error, "there are too many probes; use a narrower pattern"));
	if (done)
		drop_unloaded(process, &space);
	stubs.known_index = plan->is_compiled ? AREAS_MAX : find_unused_known_area(process);
	done = done &&
	       (plan->is_compiled || stubs.known_index < AREAS_MAX ||
	        policy_refuse(error, "too many modules have probes; use a narrower pattern")) &&
	       map_area(process, &space, plan, &load, error) &&
	       write_area(process, &stubs, &space, plan, load, is_fresh, error);
	g_array_append_val(process->stub_areas, stubs);
	return done;
}
