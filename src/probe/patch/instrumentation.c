#include "probe/patch/instrumentation.h"

#include <string.h>
#include <unistd.h>

#include "module/memory.h"
#include "probe/patch/policy.h"
#include "probe/patch/removal.h"

enum {
	EVICTIONS_MAX = 8,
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

static void placed_clear(void *placed)
{
	g_clear_pointer(&((Placed *)placed)->threaded, g_bytes_unref);
}

static GArray *placed_list_new(void)
{
	GArray *list = g_array_new(FALSE, FALSE, sizeof(Placed));

	g_array_set_clear_func(list, placed_clear);
	return list;
}

typedef struct {
	Instrumentation *instrumentation;
	const ShmSettings *settings;
} Installing;

static bool open_shm_reader(void *data, int fd, GError **error)
{
	const ShmSettings *settings = ((Installing *)data)->settings;
	Instrumentation *instrumentation = ((Installing *)data)->instrumentation;

	return (instrumentation->shm_reader = shm_reader_new(fd, settings, error));
}

bool instrumentation_set_in_table(const Instrumentation *instrumentation, pid_t tid, size_t offset,
                                  uint64_t value)
{
	return memory_write_all(tid, instrumentation->where.table + offset, &value, sizeof value);
}

/* Threads may be running. In this order, they never take the view for larger than it is. */
static bool publish_view(const Instrumentation *instrumentation, pid_t tid)
{
	return instrumentation_set_in_table(instrumentation, tid, offsetof(ThreadTable, view),
	                                    instrumentation->view.start) &&
	       instrumentation_set_in_table(instrumentation, tid, offsetof(ThreadTable, view_size),
	                                    instrumentation->view.size);
}

static bool switch_on(const Instrumentation *instrumentation, const StopWorld *world)
{
	pid_t tid = hooks_any_thread(hooks_session(world), world->pid);

	return instrumentation_set_in_table(instrumentation, tid, offsetof(ThreadTable, has_clock),
	                                    instrumentation->reads_clock &&
	                                        !instrumentation->shm_reader->shm->lost_clock) &&
	       instrumentation_set_in_table(instrumentation, tid, offsetof(ThreadTable, pid),
	                                    (uint64_t)world->pid) &&
	       instrumentation_set_in_table(instrumentation, tid, offsetof(ThreadTable, stand_in),
	                                    instrumentation->where.table +
	                                        offsetof(ThreadTable, stand_in)) &&
	       publish_view(instrumentation, tid);
}

/* It at least doubles, unless the process's limits leave room only for what is needed. */
bool instrumentation_make_room(Instrumentation *instrumentation, const Space *space, uint64_t least)
{
	const uint64_t extras[] = { instrumentation->view.size, SPARE_VIEW_BYTES };

	if (least <= instrumentation->view.size)
		return true;
	if (least > SHM_BYTES_MAX || !space_may_alias(space))
		return false;
	for (size_t i = 0; i < G_N_ELEMENTS(extras) && stop_world_caller(space->world); i++) {
		uint64_t size = MIN(whole_pages(least + extras[i]), SHM_BYTES_MAX);
		pid_t tid = stop_world_caller(space->world)->tid;
		if (!policy_check_process(tid, size, NULL) ||
		    (instrumentation->may_lock && !policy_spares_locking(tid, size)))
			continue;
		uint64_t address = space_widen(space, instrumentation->view, size, NULL);

		if (address)
			instrumentation->view = (AreaExtent){ address, size };
		return address && publish_view(instrumentation, tid);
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

static bool map_agent(Instrumentation *instrumentation, const Space *space,
                      const ShmSettings *settings, GError **error)
{
	bool is_fixed = !space_may_alias(space);
	uint64_t size =
	    is_fixed ? choose_fixed_view(stop_world_caller(space->world)->tid) : FIRST_VIEW_BYTES;
	AreaExtent table = { space_map_private(space, table_size(), error), table_size() };
	AreaExtent shm = { 0, size }, *runtime = &instrumentation->runtime;
	uint64_t serial = emit_serial(), hook = 0;
	g_autoptr(GByteArray) draft = emit_agent(0, serial, table, shm, &hook);

	if (table.start)
		shm.start = space_map_shared(space, shm.size, open_shm_reader,
		                             &(Installing){ instrumentation, settings }, error);
	if (shm.start && is_fixed)
		shm_reader_fit_rings(instrumentation->shm_reader, size);
	if (shm.start)
		*runtime =
		    (AreaExtent){ space_map_code(space, draft->len, (AreaExtent){ 0 }, error), draft->len };
	g_autoptr(GByteArray) bytes = emit_agent(runtime->start, serial, table, shm, &hook);
	instrumentation->first_view = shm.start;
	instrumentation->view = shm;
	instrumentation->reads_clock =
	    runtime->start && (settings->keeps_times || settings->heap.is_on) &&
	    space_threads_have_clock(space, table.start + offsetof(ThreadTable, scratch));
	instrumentation->where =
	    (LoadAddresses){ .owner = serial, .hook = runtime->start + hook, .table = table.start };
	if (runtime->start &&
	    ((stop_world_write(space->world, runtime->start, bytes->data, bytes->len) &&
	      switch_on(instrumentation, space->world)) ||
	     refuse(error, "its memory cannot be written")))
		return true;
	space_unmap(space, *runtime);
	space_unmap(space, shm);
	space_unmap(space, table);
	return false;
}

Instrumentation *instrumentation_install(StopWorld *world, const ShmSettings *settings,
                                         GError **error)
{
	bool emptied = false;
	Space space;

	if (!policy_check_process(stop_world_caller(world)->tid, instrumentation_size(), error) ||
	    !space_open(&space, world, true, error))
		return NULL;
	for (int i = 0; i < EVICTIONS_MAX && eviction_run(world, &emptied) && !emptied; i++)
		continue;
	if (!emptied) {
		refuse(error, "a thread stays inside the probes that an earlier cgattach left; try again");
		return NULL;
	}
	if (!check_thread_pointers(world, error))
		return NULL;
	Instrumentation *instrumentation = g_new0(Instrumentation, 1);

	instrumentation->pid = world->pid;
	instrumentation->placed = placed_list_new();
	instrumentation->is_alone = settings->is_broad && world->threads->len == 1;
	if (!map_agent(instrumentation, &space, settings, error)) {
		instrumentation_free(instrumentation);
		return NULL;
	}
	HeldThread *thread = stop_world_caller(world);
	if (thread && !thread->thread_pointer)
		stop_world_set_thread_pointer(thread, instrumentation->where.table +
		                                          offsetof(ThreadTable, stand_in));
	return instrumentation;
}

/* A copy of the memory has the parent's runtime, switched off. */
bool instrumentation_is_copied(const Instrumentation *parent, const StopWorld *child)
{
	uint64_t shm = 1;
	AreaHeader header;

	return stop_world_read(child, parent->runtime.start, &header, sizeof header) &&
	       header.serial == parent->where.owner &&
	       stop_world_read(child, parent->where.table + offsetof(ThreadTable, view), &shm,
	                       sizeof shm) &&
	       shm == 0;
}

/* Only single instructions differ, so a thread may be anywhere. */
void instrumentation_admit_threads(Instrumentation *instrumentation, const StopWorld *world)
{
	instrumentation->is_alone = false;
	for (uint32_t i = 0; i < instrumentation->placed->len; i++) {
		Placed *placed = &g_array_index(instrumentation->placed, Placed, i);
		g_autoptr(GBytes) threaded = g_steal_pointer(&placed->threaded);
		size_t size = 0;
		const char *bytes = threaded ? g_bytes_get_data(threaded, &size) : NULL;

		if (bytes)
			stop_world_write(world, placed->area.start + sizeof(AreaHeader),
			                 bytes + sizeof(AreaHeader), size - sizeof(AreaHeader));
	}
}

/* The parent's may have grown since the fork. */
static AreaExtent find_inherited_view(const Instrumentation *parent, const StopWorld *child)
{
	if (parent->view.start == parent->first_view)
		return parent->view;
	g_autoptr(GArray) views = space_list_views(child, parent->first_view);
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
	Instrumentation *instrumentation = g_memdup2(parent, sizeof *parent);

	instrumentation->view = find_inherited_view(parent, child);
	instrumentation->size_refused = 0;
	instrumentation->is_put_off = false;
	if (!instrumentation->view.start || !switch_on(instrumentation, child)) {
		g_free(instrumentation);
		return NULL;
	}
	instrumentation->pid = child->pid;
	instrumentation->shm_reader = shm_reader_ref(parent->shm_reader);
	instrumentation->placed = placed_list_new();
	for (uint32_t i = 0; i < parent->placed->len; i++) {
		Placed placed = g_array_index(parent->placed, Placed, i);
		placed.threaded = placed.threaded ? g_bytes_ref(placed.threaded) : NULL;
		g_array_append_val(instrumentation->placed, placed);
	}
	instrumentation_admit_threads(instrumentation, child); /* the solo cells are the parent's */
	return instrumentation;
}

void instrumentation_clean_child(const Instrumentation *parent, StopWorld *child)
{
	g_autoptr(Maps) maps = hooks_maps(hooks_session(child), parent->pid, false);

	if (!maps)
		maps = hooks_maps(hooks_session(child), child->pid, true);
	if (maps)
		patching_take_out(child, maps->areas, false);
}

void instrumentation_free(Instrumentation *instrumentation)
{
	if (!instrumentation)
		return;
	shm_reader_unref(instrumentation->shm_reader);
	g_array_unref(instrumentation->placed);
	g_free(instrumentation);
}

static bool is_gone(const Placed *placed, pid_t tid)
{
	const AreaPatch *witness = &placed->witness;
	uint8_t bytes[PATCH_BYTES_MAX];

	return witness->size && !(memory_read_all(tid, witness->address, bytes, witness->size) &&
	                          memcmp(bytes, witness->after, witness->size) == 0);
}

bool instrumentation_has(const Instrumentation *instrumentation, const Plan *plan, uint64_t bias,
                         pid_t tid)
{
	for (uint32_t i = 0; i < instrumentation->placed->len; i++) {
		const Placed *placed = &g_array_index(instrumentation->placed, Placed, i);
		if (placed->plan == plan && placed->bias == bias && !is_gone(placed, tid))
			return true;
	}
	return false;
}

static bool set_known_area(const Instrumentation *instrumentation, const StopWorld *world,
                           uint32_t index, KnownArea area)
{
	return stop_world_write(world, instrumentation->runtime.start + emit_known_area_offset(index),
	                        &area, sizeof area);
}

/* The lowest, so that the list has no gap; AREAS_MAX if there is none. */
static uint32_t find_unused_known_area(const Instrumentation *instrumentation)
{
	bool is_used[AREAS_MAX + 1] = { false };
	uint32_t index = 0;

	for (uint32_t i = 0; i < instrumentation->placed->len; i++) {
		const Placed *placed = &g_array_index(instrumentation->placed, Placed, i);
		is_used[placed->known_as] |= placed->area.size > 0;
	}
	while (index < AREAS_MAX && is_used[index])
		index++;
	return index;
}

/* Else a program that keeps loading a library would fill up with areas. */
static void drop_unloaded(Instrumentation *instrumentation, const Space *space)
{
	for (uint32_t i = instrumentation->placed->len; i-- > 0 && stop_world_caller(space->world);) {
		const Placed *placed = &g_array_index(instrumentation->placed, Placed, i);
		g_autoptr(Maps) maps = hooks_maps(hooks_session(space->world), instrumentation->pid, false);
		const CodeMapping *mapping = maps_find_code(maps, placed->witness.address);
		uint8_t bytes[PATCH_BYTES_MAX];

		if (!is_gone(placed, stop_world_caller(space->world)->tid))
			continue;
		set_known_area(instrumentation, space->world, placed->known_as,
		               (KnownArea){ .start = placed->area.start });
		/* Where it is only the one jump that somebody has changed, the others still need it. */
		if (!mapping || mapping->module != placed->plan->module || mapping->bias != placed->bias ||
		    (stop_world_read(space->world, placed->witness.address, bytes, placed->witness.size) &&
		     memcmp(bytes, placed->witness.before, placed->witness.size) == 0))
			space_unmap(space, (AreaExtent){ placed->area.start,
			                                 placed->area.size + placed->solo_pages.size });
		g_array_remove_index_fast(instrumentation->placed, i);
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

static void tell_probes(const Plan *plan, const char **failures)
{
	for (uint32_t i = 0; i < plan->units->len; i++) {
		const Unit *unit = plan->units->pdata[i];
		Probe *probe = unit->probe;

		if (!probe)
			continue;
		probe->has_news = true;
		if (!failures[i])
			probe->placements += unit->entry_hook != 0;
		else if (!unit->entry_hook)
			probe_fall_short(probe, TASKS_WITH_EXITS | TASK_LINES, failures[i]);
		else if (probe->placements == 0)
			probe->reading.reason = failures[i];
		else
			probe->reading.came_late = true;
	}
}

/* Maps the area and, after it, the pages of the board that hold the plan's solo cells. */
static bool map_area(Instrumentation *instrumentation, const Space *space, Plan *plan,
                     LoadAddresses *where, GError **error)
{
	uint64_t solo_offset =
	    instrumentation->is_alone && plan->by_cell->len > 0 && space_may_alias(space)
	        ? shm_reader_solo_cells(instrumentation->shm_reader, plan)
	        : 0;
	uint64_t used = MAX(instrumentation->shm_reader->shm->used, solo_offset);
	AreaExtent *solo = &where->solo_pages;
	bool is_alone = solo_offset;

	if (!instrumentation_make_room(instrumentation, space, used))
		return refuse(error, "its limits or its sandbox leave no room for the probes' counts");
	solo->size = is_alone ? whole_pages(plan->by_cell->len * sizeof(uint64_t)) : 0;
	where->solo_cell = is_alone;
	g_auto(Emitted) draft = emit_area(plan, where, NULL);
	where->area = space_map_code(space, draft.bytes->len + solo->size,
	                             extent_of(plan->module->elf, where->bias), error);
	if (!where->area || !is_alone)
		return where->area;
	solo->start = where->area + draft.bytes->len;
	where->solo_cell = solo->start;
	if (space_alias(space, instrumentation->view.start + solo_offset, *solo, error))
		return true;
	space_unmap(space, (AreaExtent){ where->area, draft.bytes->len + solo->size });
	return false;
}

/* Stubs lead straight to one another, and must not to a copy that does not do what its original
 * does. */
static Emitted emit_usable(const StopWorld *world, Plan *plan, const LoadAddresses *where,
                           const char **failures)
{
	bool all_reach = true;

	patching_check(world, plan, where->bias, failures);
	Emitted emitted = emit_area(plan, where, failures);
	for (uint32_t i = 0; i < plan->units->len; i++) {
		if (emitted.unreachable[i])
			failures[i] = "it refers to something too far from where its copy could be put";
		all_reach &= !emitted.unreachable[i];
	}
	if (all_reach)
		return emitted;
	emitted_clear(&emitted);
	return emit_area(plan, where, failures);
}

static bool write_area(const Instrumentation *instrumentation, Placed *placed, const Space *space,
                       Plan *plan, LoadAddresses where, bool is_fresh, GError **error)
{
	g_autofree const char **failures = g_new0(const char *, plan->units->len);
	g_auto(Emitted) emitted = emit_usable(space->world, plan, &where, failures);

	placed->area = (AreaExtent){ where.area, emitted.bytes->len };
	placed->solo_pages = where.solo_pages;
	placed->threaded = g_steal_pointer(&emitted.threaded);
	AreaExtent module = extent_of(plan->module->elf, where.bias);

	if (!stop_world_write(space->world, where.area, emitted.bytes->data, emitted.bytes->len) ||
	    !set_known_area(instrumentation, space->world, placed->known_as,
	                    (KnownArea){ where.area, placed->area.size, module.start, module.size }))
		return refuse(error, "its memory cannot be written");
	/* Samples that are taken from here on must find the area. */
	maps_unref(hooks_maps(hooks_session(space->world), space->world->pid, true));
	patching_put_in(space->world, plan, &where, &emitted, is_fresh, failures);
	for (uint32_t i = 0; i < emitted.patches->len && !placed->witness.size; i++)
		if (!failures[g_array_index(emitted.patches, AreaPatch, i).group] &&
		    g_array_index(emitted.patches, AreaPatch, i).size == PATCH_BYTES_MAX)
			placed->witness = g_array_index(emitted.patches, AreaPatch, i);
	tell_probes(plan, failures);
	return true;
}

bool instrumentation_place(Instrumentation *instrumentation, StopWorld *world, Plan *plan,
                           uint64_t bias, bool is_fresh, GError **error)
{
	Placed placed = { plan, .bias = bias };
	LoadAddresses where = instrumentation->where;
	Space space;

	where.bias = bias;
	bool done = space_open(&space, world, true, error) &&
	            (shm_reader_grant(instrumentation->shm_reader, plan, &where.first_cell) ||
	             refuse(error, "there are too many probes; use a narrower pattern"));
	if (done)
		drop_unloaded(instrumentation, &space);
	placed.known_as = find_unused_known_area(instrumentation);
	done = done &&
	       (placed.known_as < AREAS_MAX ||
	        refuse(error, "too many modules have probes; use a narrower pattern")) &&
	       map_area(instrumentation, &space, plan, &where, error) &&
	       write_area(instrumentation, &placed, &space, plan, where, is_fresh, error);
	g_array_append_val(instrumentation->placed, placed);
	return done;
}
