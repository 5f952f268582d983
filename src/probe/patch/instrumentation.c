#include "probe/patch/instrumentation.h"

#include <string.h>
#include <unistd.h>

#include "module/memory.h"
#include "probe/patch/policy.h"
#include "probe/patch/removal.h"

enum {
	REMOVALS_MAX = 8,
	FIRST_VIEW_BYTES = 384 << 10, /* with the rings; some twenty threads fit */
	SPARE_VIEW_BYTES = 64 << 10,
};

static uint64_t table_size(void)
{
	return whole_pages(sizeof(ThreadTable));
}

uint64_t instrumentation_size(void)
{
	return FIRST_VIEW_BYTES + table_size();
}

static bool refuse(GError **error, const char *reason)
{
	g_set_error_literal(error, G_FILE_ERROR, G_FILE_ERROR_FAILED, reason);
	return false;
}

static void stub_area_clear(void *stubs)
{
	g_clear_pointer(&((StubArea *)stubs)->multi_thread_code, g_bytes_unref);
}

static GArray *stub_area_list_new(void)
{
	GArray *list = g_array_new(FALSE, FALSE, sizeof(StubArea));

	g_array_set_clear_func(list, stub_area_clear);
	return list;
}

typedef struct {
	Instrumentation *process;
	const ShmSettings *settings;
} Installing;

static bool open_shm_reader(void *data, int fd, GError **error)
{
	const ShmSettings *settings = ((Installing *)data)->settings;
	Instrumentation *process = ((Installing *)data)->process;

	return (process->shm_reader = shm_reader_new(fd, settings, error));
}

bool instrumentation_set_in_table(const Instrumentation *process, pid_t tid, size_t offset,
                                  uint64_t value)
{
	return memory_write_all(tid, process->load.table + offset, &value, sizeof value);
}

/* Threads may be running. In this order, they never take the view for larger than it is. */
static bool publish_view(const Instrumentation *process, pid_t tid)
{
	return instrumentation_set_in_table(process, tid, offsetof(ThreadTable, view),
	                                    process->view.start) &&
	       instrumentation_set_in_table(process, tid, offsetof(ThreadTable, view_size),
	                                    process->view.size);
}

static bool switch_on(const Instrumentation *process, const StopWorld *world)
{
	pid_t tid = hooks_any_thread(hooks_session(world), world->pid);

	return instrumentation_set_in_table(process, tid, offsetof(ThreadTable, has_clock),
	                                    process->reads_clock &&
	                                        !process->shm_reader->shm->lost_clock) &&
	       instrumentation_set_in_table(process, tid, offsetof(ThreadTable, pid),
	                                    (uint64_t)world->pid) &&
	       instrumentation_set_in_table(process, tid, offsetof(ThreadTable, dummy_tls),
	                                    process->load.table + offsetof(ThreadTable, dummy_tls)) &&
	       publish_view(process, tid);
}

/* It at least doubles, unless the process's limits leave room only for what is needed. */
bool instrumentation_grow_view(Instrumentation *process, const AddressSpace *space, uint64_t least)
{
	const uint64_t extras[] = { process->view.size, SPARE_VIEW_BYTES };

	if (least <= process->view.size)
		return true;
	if (least > SHM_BYTES_MAX || !address_space_may_alias(space))
		return false;
	for (size_t i = 0; i < G_N_ELEMENTS(extras) && stop_world_caller(space->world); i++) {
		uint64_t size = MIN(whole_pages(least + extras[i]), SHM_BYTES_MAX);
		pid_t tid = stop_world_caller(space->world)->tid;
		if (!policy_check_process(tid, size, NULL) ||
		    (process->may_lock && !policy_spares_locking(tid, size)))
			continue;
		uint64_t address = address_space_widen(space, process->view, size, NULL);

		if (address)
			process->view = (AreaExtent){ address, size };
		return address && publish_view(process, tid);
	}
	return false;
}

/* Stubs tell threads apart by the pointer at FS:0, which a program has only once it has started. */
static bool check_thread_pointers(const StopWorld *world, GError **error)
{
	uint64_t key = 0;

	for (uint32_t i = 0; i < world->threads->len; i++) {
		const HeldThread *thread = held_at(world, i);
		if (thread->stopped && !stop_world_read(world, thread->thread_pointer, &key, sizeof key) &&
		    (thread->thread_pointer || world->threads->len > 1))
			return refuse(error, "its threads have no thread-local storage, which probes need");
	}
	return true;
}

/* Whether the program has mlockall is not known yet, so room is kept for that. */
static uint64_t choose_fixed_view(pid_t tid)
{
	uint64_t size = policy_choose_reserve(tid);

	while (size > FIRST_VIEW_BYTES &&
	       !(policy_check_process(tid, size, NULL) && policy_spares_locking(tid, size)))
		size /= 2;
	return MAX(size, FIRST_VIEW_BYTES);
}

static bool map_agent(Instrumentation *process, const AddressSpace *space,
                      const ShmSettings *settings, GError **error)
{
	bool is_fixed = !address_space_may_alias(space);
	uint64_t size =
	    is_fixed ? choose_fixed_view(stop_world_caller(space->world)->tid) : FIRST_VIEW_BYTES;
	AreaExtent table = { address_space_map_private(space, table_size(), error), table_size() };
	AreaExtent shm = { 0, size }, *agent = &process->agent;
	uint64_t serial = emit_serial(), hook = 0;
	g_autoptr(GByteArray) draft = emit_agent(0, serial, table, shm, &hook);

	if (table.start)
		shm.start = address_space_map_shared(space, shm.size, open_shm_reader,
		                                     &(Installing){ process, settings }, error);
	if (shm.start && is_fixed)
		shm_reader_fit_rings(process->shm_reader, size);
	if (shm.start)
		*agent = (AreaExtent){ address_space_map_code(space, draft->len, (AreaExtent){ 0 }, error),
			                   draft->len };
	g_autoptr(GByteArray) bytes = emit_agent(agent->start, serial, table, shm, &hook);
	process->first_view = shm.start;
	process->view = shm;
	process->reads_clock =
	    agent->start && (settings->keeps_times || settings->heap.is_on) &&
	    address_space_threads_have_clock(space, table.start + offsetof(ThreadTable, scratch));
	process->load =
	    (LoadAddresses){ .owner = serial, .hook = agent->start + hook, .table = table.start };
	if (agent->start && ((stop_world_write(space->world, agent->start, bytes->data, bytes->len) &&
	                      switch_on(process, space->world)) ||
	                     refuse(error, "its memory cannot be written")))
		return true;
	address_space_unmap(space, *agent);
	address_space_unmap(space, shm);
	address_space_unmap(space, table);
	return false;
}

Instrumentation *instrumentation_install(StopWorld *world, const ShmSettings *settings,
                                         GError **error)
{
	bool is_vacated = false;
	AddressSpace space;

	if (!policy_check_process(stop_world_caller(world)->tid, instrumentation_size(), error) ||
	    !address_space_open(&space, world, true, error))
		return NULL;
	for (int i = 0; i < REMOVALS_MAX && removal_run(world, &is_vacated) && !is_vacated; i++)
		continue;
	if (!is_vacated) {
		refuse(error, "a thread stays inside the probes that an earlier cgattach left; try again");
		return NULL;
	}
	if (!check_thread_pointers(world, error))
		return NULL;
	Instrumentation *process = g_new0(Instrumentation, 1);

	process->pid = world->pid;
	process->stub_areas = stub_area_list_new();
	process->is_single_threaded = settings->is_broad && world->threads->len == 1;
	if (!map_agent(process, &space, settings, error)) {
		instrumentation_free(process);
		return NULL;
	}
	HeldThread *thread = stop_world_caller(world);
	if (thread && !thread->thread_pointer)
		stop_world_set_thread_pointer(thread,
		                              process->load.table + offsetof(ThreadTable, dummy_tls));
	return process;
}

/* A copy of the memory has the parent's runtime, switched off. */
bool instrumentation_is_copied(const Instrumentation *parent, const StopWorld *child)
{
	uint64_t shm = 1;
	AreaHeader header;

	return stop_world_read(child, parent->agent.start, &header, sizeof header) &&
	       header.serial == parent->load.owner &&
	       stop_world_read(child, parent->load.table + offsetof(ThreadTable, view), &shm,
	                       sizeof shm) &&
	       shm == 0;
}

/* Only single instructions differ, so a thread may be anywhere. */
void instrumentation_allow_threads(Instrumentation *process, const StopWorld *world)
{
	process->is_single_threaded = false;
	for (uint32_t i = 0; i < process->stub_areas->len; i++) {
		StubArea *stubs = &g_array_index(process->stub_areas, StubArea, i);
		g_autoptr(GBytes) multi_thread_code = g_steal_pointer(&stubs->multi_thread_code);
		size_t size = 0;
		const char *bytes = multi_thread_code ? g_bytes_get_data(multi_thread_code, &size) : NULL;

		if (bytes)
			stop_world_write(world, stubs->area.start + sizeof(AreaHeader),
			                 bytes + sizeof(AreaHeader), size - sizeof(AreaHeader));
	}
}

/* The parent's may have grown since the fork. */
static AreaExtent find_inherited_view(const Instrumentation *parent, const StopWorld *child)
{
	if (parent->view.start == parent->first_view)
		return parent->view;
	g_autoptr(GArray) views = address_space_list_views(child, parent->first_view);
	AreaExtent largest = { 0 };

	for (uint32_t i = 0; i < views->len; i++) {
		const MapsLine *view = &g_array_index(views, MapsLine, i);
		if (view->offset == 0 && view->end - view->start > largest.size)
			largest = (AreaExtent){ view->start, view->end - view->start };
	}
	return largest;
}

Instrumentation *instrumentation_inherit(const Instrumentation *parent, const StopWorld *child)
{
	Instrumentation *process = g_memdup2(parent, sizeof *parent);

	process->view = find_inherited_view(parent, child);
	process->size_refused = 0;
	process->is_growth_deferred = false;
	if (!process->view.start || !switch_on(process, child)) {
		g_free(process);
		return NULL;
	}
	process->pid = child->pid;
	process->shm_reader = shm_reader_ref(parent->shm_reader);
	process->stub_areas = stub_area_list_new();
	for (uint32_t i = 0; i < parent->stub_areas->len; i++) {
		StubArea stubs = g_array_index(parent->stub_areas, StubArea, i);
		stubs.multi_thread_code =
		    stubs.multi_thread_code ? g_bytes_ref(stubs.multi_thread_code) : NULL;
		g_array_append_val(process->stub_areas, stubs);
	}
	instrumentation_allow_threads(process, child); /* the solo cells are the parent's */
	return process;
}

void instrumentation_clean_child(const Instrumentation *parent, StopWorld *child)
{
	g_autoptr(Maps) maps = hooks_maps(hooks_session(child), parent->pid, false);

	if (!maps)
		maps = hooks_maps(hooks_session(child), child->pid, true);
	if (maps)
		patching_take_out(child, maps->areas, false);
}

void instrumentation_free(Instrumentation *process)
{
	if (!process)
		return;
	shm_reader_unref(process->shm_reader);
	g_array_unref(process->stub_areas);
	g_free(process);
}

static bool is_gone(const StubArea *stubs, pid_t tid)
{
	const AreaPatch *sentinel = &stubs->sentinel;
	uint8_t bytes[PATCH_BYTES_MAX];

	return sentinel->size && !(memory_read_all(tid, sentinel->address, bytes, sentinel->size) &&
	                           memcmp(bytes, sentinel->after, sentinel->size) == 0);
}

bool stub_area_is_placed(const Instrumentation *process, const Plan *plan, uint64_t bias, pid_t tid)
{
	for (uint32_t i = 0; i < process->stub_areas->len; i++) {
		const StubArea *stubs = &g_array_index(process->stub_areas, StubArea, i);
		if (stubs->plan == plan && stubs->bias == bias && !is_gone(stubs, tid))
			return true;
	}
	return false;
}

static bool set_known_area(const Instrumentation *process, const StopWorld *world, uint32_t index,
                           KnownArea area)
{
	return stop_world_write(world, process->agent.start + emit_known_area_offset(index), &area,
	                        sizeof area);
}

/* The lowest, so that the list has no gap; AREAS_MAX if there is none. */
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

/* Else a program that keeps loading a library would fill up with areas. */
static void drop_unloaded(Instrumentation *process, const AddressSpace *space)
{
	for (uint32_t i = process->stub_areas->len; i-- > 0 && stop_world_caller(space->world);) {
		const StubArea *stubs = &g_array_index(process->stub_areas, StubArea, i);
		g_autoptr(Maps) maps = hooks_maps(hooks_session(space->world), process->pid, false);
		const CodeMapping *mapping = maps_find_code(maps, stubs->sentinel.address);
		uint8_t bytes[PATCH_BYTES_MAX];

		if (!is_gone(stubs, stop_world_caller(space->world)->tid))
			continue;
		set_known_area(process, space->world, stubs->known_index,
		               (KnownArea){ .start = stubs->area.start });
		/* Where it is only the one jump that somebody has changed, the others still need it. */
		if (!mapping || mapping->module != stubs->plan->module || mapping->bias != stubs->bias ||
		    (stop_world_read(space->world, stubs->sentinel.address, bytes, stubs->sentinel.size) &&
		     memcmp(bytes, stubs->sentinel.before, stubs->sentinel.size) == 0))
			address_space_unmap(space,
			                    (AreaExtent){ stubs->area.start,
			                                  stubs->area.size + stubs->single_thread_pages.size });
		g_array_remove_index_fast(process->stub_areas, i);
	}
}

static AreaExtent extent_of(const ElfFile *file, uint64_t bias)
{
	uint64_t start = UINT64_MAX, end = 0;

	for (const Elf64_Phdr *segment = file->segments; segment < file->segments + file->segment_count;
	     segment++) {
		if (segment->p_type != PT_LOAD)
			continue;
		start = MIN(start, segment->p_vaddr);
		end = MAX(end, segment->p_vaddr + segment->p_filesz);
	}
	return (AreaExtent){ start + bias, end - start };
}

static void record_outcomes(const Plan *plan, const char **failures)
{
	for (uint32_t i = 0; i < plan->units->len; i++) {
		const PatchUnit *unit = plan->units->pdata[i];
		Probe *probe = unit->probe;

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
			probe->reading.came_late = true;
	}
}

/* Maps the area and, after it, the pages of the board that hold the plan's solo cells. */
static bool map_area(Instrumentation *process, const AddressSpace *space, Plan *plan,
                     LoadAddresses *load, GError **error)
{
	uint64_t single_thread_offset =
	    process->is_single_threaded && plan->by_cell->len > 0 && address_space_may_alias(space)
	        ? shm_reader_solo_cells(process->shm_reader, plan)
	        : 0;
	uint64_t used = MAX(process->shm_reader->shm->used, single_thread_offset);
	AreaExtent *single = &load->single_thread_pages;
	bool is_single_threaded = single_thread_offset;

	if (!instrumentation_grow_view(process, space, used))
		return refuse(error, "its limits or its sandbox leave no room for the probes' counts");
	single->size = is_single_threaded ? whole_pages(plan->by_cell->len * sizeof(uint64_t)) : 0;
	load->single_thread_cells = is_single_threaded;
	g_auto(EmittedArea) draft = emit_area(plan, load, NULL);
	load->area = address_space_map_code(space, draft.bytes->len + single->size,
	                                    extent_of(plan->module->elf, load->bias), error);
	if (!load->area || !is_single_threaded)
		return load->area;
	single->start = load->area + draft.bytes->len;
	load->single_thread_cells = single->start;
	if (address_space_alias(space, process->view.start + single_thread_offset, *single, error))
		return true;
	address_space_unmap(space, (AreaExtent){ load->area, draft.bytes->len + single->size });
	return false;
}

/* Stubs lead straight to one another, and must not to a copy that does not do what its original
 * does. */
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
	AreaExtent module = extent_of(plan->module->elf, load.bias);

	if (!stop_world_write(space->world, load.area, emitted.bytes->data, emitted.bytes->len) ||
	    !set_known_area(process, space->world, stubs->known_index,
	                    (KnownArea){ load.area, stubs->area.size, module.start, module.size }))
		return refuse(error, "its memory cannot be written");
	/* Samples that are taken from here on must find the area. */
	maps_unref(hooks_maps(hooks_session(space->world), space->world->pid, true));
	patching_put_in(space->world, plan, &load, &emitted, is_fresh, failures);
	for (uint32_t i = 0; i < emitted.patches->len && !stubs->sentinel.size; i++)
		if (!failures[g_array_index(emitted.patches, AreaPatch, i).group] &&
		    g_array_index(emitted.patches, AreaPatch, i).size == PATCH_BYTES_MAX)
			stubs->sentinel = g_array_index(emitted.patches, AreaPatch, i);
	record_outcomes(plan, failures);
	return true;
}

bool stub_area_place(Instrumentation *process, StopWorld *world, Plan *plan, uint64_t bias,
                     bool is_fresh, GError **error)
{
	StubArea stubs = { plan, .bias = bias };
	LoadAddresses load = process->load;
	AddressSpace space;

	load.bias = bias;
	bool done = address_space_open(&space, world, true, error) &&
	            (shm_reader_grant(process->shm_reader, plan, &load.first_cell) ||
	             refuse(error, "there are too many probes; use a narrower pattern"));
	if (done)
		drop_unloaded(process, &space);
	stubs.known_index = find_unused_known_area(process);
	done = done &&
	       (stubs.known_index < AREAS_MAX ||
	        refuse(error, "too many modules have probes; use a narrower pattern")) &&
	       map_area(process, &space, plan, &load, error) &&
	       write_area(process, &stubs, &space, plan, load, is_fresh, error);
	g_array_append_val(process->stub_areas, stubs);
	return done;
}
