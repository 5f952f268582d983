#include "probe/residence.h"

#include <string.h>
#include <unistd.h>

#include "module/memory.h"
#include "probe/eviction.h"
#include "probe/policy.h"

enum {
	EVICTIONS_MAX = 8,
	FIRST_VIEW_BYTES = 384 << 10, /* with the rings; some twenty threads fit */
	SPARE_VIEW_BYTES = 64 << 10,
};

static uint64_t table_size(void)
{
	return whole_pages(sizeof(ThreadTable));
}

uint64_t residence_size(void)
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
	Residence *residence;
	const BoardSettings *settings;
} Installing;

static bool open_ledger(void *data, int fd, GError **error)
{
	const BoardSettings *settings = ((Installing *)data)->settings;
	Residence *residence = ((Installing *)data)->residence;

	return (residence->ledger = ledger_new(fd, settings, error));
}

bool residence_set_in_table(const Residence *residence, pid_t tid, size_t offset, uint64_t value)
{
	return memory_write_all(tid, residence->where.table + offset, &value, sizeof value);
}

/* Threads may be running. In this order, they never take the view for larger than it is. */
static bool publish_view(const Residence *residence, pid_t tid)
{
	return residence_set_in_table(residence, tid, offsetof(ThreadTable, view),
	                              residence->view.start) &&
	       residence_set_in_table(residence, tid, offsetof(ThreadTable, view_size),
	                              residence->view.size);
}

static bool switch_on(const Residence *residence, const Hold *hold)
{
	pid_t tid = hooks_any_thread(hooks_session(hold), hold->pid);

	return residence_set_in_table(residence, tid, offsetof(ThreadTable, has_clock),
	                              residence->reads_clock &&
	                                  !residence->ledger->board->lost_clock) &&
	       residence_set_in_table(residence, tid, offsetof(ThreadTable, pid),
	                              (uint64_t)hold->pid) &&
	       residence_set_in_table(residence, tid, offsetof(ThreadTable, stand_in),
	                              residence->where.table + offsetof(ThreadTable, stand_in)) &&
	       publish_view(residence, tid);
}

/* It at least doubles, unless the process's limits leave room only for what is needed. */
bool residence_make_room(Residence *residence, const Space *space, uint64_t least)
{
	const uint64_t extras[] = { residence->view.size, SPARE_VIEW_BYTES };

	if (least <= residence->view.size)
		return true;
	if (least > BOARD_BYTES_MAX || !space_may_alias(space))
		return false;
	for (size_t i = 0; i < G_N_ELEMENTS(extras) && hold_caller(space->hold); i++) {
		uint64_t size = MIN(whole_pages(least + extras[i]), BOARD_BYTES_MAX);
		pid_t tid = hold_caller(space->hold)->tid;
		if (!policy_check_process(tid, size, NULL) ||
		    (residence->may_lock && !policy_spares_locking(tid, size)))
			continue;
		uint64_t address = space_widen(space, residence->view, size, NULL);

		if (address)
			residence->view = (AreaExtent){ address, size };
		return address && publish_view(residence, tid);
	}
	return false;
}

/* Stubs tell threads apart by the pointer at FS:0, which a program has only once it has started. */
static bool check_thread_pointers(const Hold *hold, GError **error)
{
	uint64_t key = 0;

	for (uint32_t i = 0; i < hold->threads->len; i++) {
		const HeldThread *thread = held_at(hold, i);
		if (thread->stopped && !hold_read(hold, thread->thread_pointer, &key, sizeof key) &&
		    (thread->thread_pointer || hold->threads->len > 1))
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

static bool map_runtime(Residence *residence, const Space *space, const BoardSettings *settings,
                        GError **error)
{
	bool is_fixed = !space_may_alias(space);
	uint64_t size = is_fixed ? choose_fixed_view(hold_caller(space->hold)->tid) : FIRST_VIEW_BYTES;
	AreaExtent table = { space_map_private(space, table_size(), error), table_size() };
	AreaExtent board = { 0, size }, *runtime = &residence->runtime;
	uint64_t serial = emit_serial(), hook = 0;
	g_autoptr(GByteArray) draft = emit_runtime(0, serial, table, board, &hook);

	if (table.start)
		board.start = space_map_shared(space, board.size, open_ledger,
		                               &(Installing){ residence, settings }, error);
	if (board.start && is_fixed)
		ledger_fit_rings(residence->ledger, size);
	if (board.start)
		*runtime =
		    (AreaExtent){ space_map_code(space, draft->len, (AreaExtent){ 0 }, error), draft->len };
	g_autoptr(GByteArray) bytes = emit_runtime(runtime->start, serial, table, board, &hook);
	residence->first_view = board.start;
	residence->view = board;
	residence->reads_clock =
	    runtime->start && (settings->keeps_times || settings->heap.is_on) &&
	    space_threads_have_clock(space, table.start + offsetof(ThreadTable, scratch));
	residence->where =
	    (Whereabouts){ .owner = serial, .hook = runtime->start + hook, .table = table.start };
	if (runtime->start && ((hold_write(space->hold, runtime->start, bytes->data, bytes->len) &&
	                        switch_on(residence, space->hold)) ||
	                       refuse(error, "its memory cannot be written")))
		return true;
	space_unmap(space, *runtime);
	space_unmap(space, board);
	space_unmap(space, table);
	return false;
}

Residence *residence_install(Hold *hold, const BoardSettings *settings, GError **error)
{
	bool emptied = false;
	Space space;

	if (!policy_check_process(hold_caller(hold)->tid, residence_size(), error) ||
	    !space_open(&space, hold, true, error))
		return NULL;
	for (int i = 0; i < EVICTIONS_MAX && eviction_run(hold, &emptied) && !emptied; i++)
		continue;
	if (!emptied) {
		refuse(error, "a thread stays inside the probes that an earlier cgattach left; try again");
		return NULL;
	}
	if (!check_thread_pointers(hold, error))
		return NULL;
	Residence *residence = g_new0(Residence, 1);

	residence->pid = hold->pid;
	residence->placed = placed_list_new();
	residence->is_alone = settings->is_broad && hold->threads->len == 1;
	if (!map_runtime(residence, &space, settings, error)) {
		residence_free(residence);
		return NULL;
	}
	HeldThread *thread = hold_caller(hold);
	if (thread && !thread->thread_pointer)
		hold_set_thread_pointer(thread, residence->where.table + offsetof(ThreadTable, stand_in));
	return residence;
}

/* A copy of the memory has the parent's runtime, switched off. */
bool residence_is_copied(const Residence *parent, const Hold *child)
{
	uint64_t board = 1;
	AreaHeader header;

	return hold_read(child, parent->runtime.start, &header, sizeof header) &&
	       header.serial == parent->where.owner &&
	       hold_read(child, parent->where.table + offsetof(ThreadTable, view), &board,
	                 sizeof board) &&
	       board == 0;
}

/* Only single instructions differ, so a thread may be anywhere. */
void residence_admit_threads(Residence *residence, const Hold *hold)
{
	residence->is_alone = false;
	for (uint32_t i = 0; i < residence->placed->len; i++) {
		Placed *placed = &g_array_index(residence->placed, Placed, i);
		g_autoptr(GBytes) threaded = g_steal_pointer(&placed->threaded);
		size_t size = 0;
		const char *bytes = threaded ? g_bytes_get_data(threaded, &size) : NULL;

		if (bytes)
			hold_write(hold, placed->area.start + sizeof(AreaHeader), bytes + sizeof(AreaHeader),
			           size - sizeof(AreaHeader));
	}
}

/* The parent's may have grown since the fork. */
static AreaExtent find_inherited_view(const Residence *parent, const Hold *child)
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

Residence *residence_inherit(const Residence *parent, const Hold *child)
{
	Residence *residence = g_memdup2(parent, sizeof *parent);

	residence->view = find_inherited_view(parent, child);
	residence->size_refused = 0;
	residence->is_put_off = false;
	if (!residence->view.start || !switch_on(residence, child)) {
		g_free(residence);
		return NULL;
	}
	residence->pid = child->pid;
	residence->ledger = ledger_ref(parent->ledger);
	residence->placed = placed_list_new();
	for (uint32_t i = 0; i < parent->placed->len; i++) {
		Placed placed = g_array_index(parent->placed, Placed, i);
		placed.threaded = placed.threaded ? g_bytes_ref(placed.threaded) : NULL;
		g_array_append_val(residence->placed, placed);
	}
	residence_admit_threads(residence, child); /* the solo cells are the parent's */
	return residence;
}

void residence_clean_child(const Residence *parent, Hold *child)
{
	g_autoptr(Maps) maps = hooks_maps(hooks_session(child), parent->pid, false);

	if (!maps)
		maps = hooks_maps(hooks_session(child), child->pid, true);
	if (maps)
		patching_take_out(child, maps->areas, false);
}

void residence_free(Residence *residence)
{
	if (!residence)
		return;
	ledger_unref(residence->ledger);
	g_array_unref(residence->placed);
	g_free(residence);
}

static bool is_gone(const Placed *placed, pid_t tid)
{
	const AreaPatch *witness = &placed->witness;
	uint8_t bytes[PATCH_BYTES_MAX];

	return witness->size && !(memory_read_all(tid, witness->address, bytes, witness->size) &&
	                          memcmp(bytes, witness->after, witness->size) == 0);
}

bool residence_has(const Residence *residence, const Plan *plan, uint64_t bias, pid_t tid)
{
	for (uint32_t i = 0; i < residence->placed->len; i++) {
		const Placed *placed = &g_array_index(residence->placed, Placed, i);
		if (placed->plan == plan && placed->bias == bias && !is_gone(placed, tid))
			return true;
	}
	return false;
}

static bool set_known_area(const Residence *residence, const Hold *hold, uint32_t index,
                           KnownArea area)
{
	return hold_write(hold, residence->runtime.start + emit_known_area_offset(index), &area,
	                  sizeof area);
}

/* The lowest, so that the list has no gap; AREAS_MAX if there is none. */
static uint32_t find_unused_known_area(const Residence *residence)
{
	bool is_used[AREAS_MAX + 1] = { false };
	uint32_t index = 0;

	for (uint32_t i = 0; i < residence->placed->len; i++) {
		const Placed *placed = &g_array_index(residence->placed, Placed, i);
		is_used[placed->known_as] |= placed->area.size > 0;
	}
	while (index < AREAS_MAX && is_used[index])
		index++;
	return index;
}

/* Else a program that keeps loading a library would fill up with areas. */
static void drop_unloaded(Residence *residence, const Space *space)
{
	for (uint32_t i = residence->placed->len; i-- > 0 && hold_caller(space->hold);) {
		const Placed *placed = &g_array_index(residence->placed, Placed, i);
		g_autoptr(Maps) maps = hooks_maps(hooks_session(space->hold), residence->pid, false);
		const CodeMapping *mapping = maps_find_code(maps, placed->witness.address);
		uint8_t bytes[PATCH_BYTES_MAX];

		if (!is_gone(placed, hold_caller(space->hold)->tid))
			continue;
		set_known_area(residence, space->hold, placed->known_as,
		               (KnownArea){ .start = placed->area.start });
		/* Where it is only the one jump that somebody has changed, the others still need it. */
		if (!mapping || mapping->module != placed->plan->module || mapping->bias != placed->bias ||
		    (hold_read(space->hold, placed->witness.address, bytes, placed->witness.size) &&
		     memcmp(bytes, placed->witness.before, placed->witness.size) == 0))
			space_unmap(space, (AreaExtent){ placed->area.start,
			                                 placed->area.size + placed->solo_pages.size });
		g_array_remove_index_fast(residence->placed, i);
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
static bool map_area(Residence *residence, const Space *space, Plan *plan, Whereabouts *where,
                     GError **error)
{
	uint64_t solo_offset = residence->is_alone && plan->by_cell->len > 0 && space_may_alias(space)
	                           ? ledger_solo_cells(residence->ledger, plan)
	                           : 0;
	uint64_t used = MAX(residence->ledger->board->used, solo_offset);
	AreaExtent *solo = &where->solo_pages;
	bool is_alone = solo_offset;

	if (!residence_make_room(residence, space, used))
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
	if (space_alias(space, residence->view.start + solo_offset, *solo, error))
		return true;
	space_unmap(space, (AreaExtent){ where->area, draft.bytes->len + solo->size });
	return false;
}

/* Stubs lead straight to one another, and must not to a copy that does not do what its original
 * does. */
static Emitted emit_usable(const Hold *hold, Plan *plan, const Whereabouts *where,
                           const char **failures)
{
	bool all_reach = true;

	patching_check(hold, plan, where->bias, failures);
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

static bool write_area(const Residence *residence, Placed *placed, const Space *space, Plan *plan,
                       Whereabouts where, bool is_fresh, GError **error)
{
	g_autofree const char **failures = g_new0(const char *, plan->units->len);
	g_auto(Emitted) emitted = emit_usable(space->hold, plan, &where, failures);

	placed->area = (AreaExtent){ where.area, emitted.bytes->len };
	placed->solo_pages = where.solo_pages;
	placed->threaded = g_steal_pointer(&emitted.threaded);
	AreaExtent module = extent_of(plan->module->elf, where.bias);

	if (!hold_write(space->hold, where.area, emitted.bytes->data, emitted.bytes->len) ||
	    !set_known_area(residence, space->hold, placed->known_as,
	                    (KnownArea){ where.area, placed->area.size, module.start, module.size }))
		return refuse(error, "its memory cannot be written");
	/* Samples that are taken from here on must find the area. */
	maps_unref(hooks_maps(hooks_session(space->hold), space->hold->pid, true));
	patching_put_in(space->hold, plan, &where, &emitted, is_fresh, failures);
	for (uint32_t i = 0; i < emitted.patches->len && !placed->witness.size; i++)
		if (!failures[g_array_index(emitted.patches, AreaPatch, i).group] &&
		    g_array_index(emitted.patches, AreaPatch, i).size == PATCH_BYTES_MAX)
			placed->witness = g_array_index(emitted.patches, AreaPatch, i);
	tell_probes(plan, failures);
	return true;
}

bool residence_place(Residence *residence, Hold *hold, Plan *plan, uint64_t bias, bool is_fresh,
                     GError **error)
{
	Placed placed = { plan, .bias = bias };
	Whereabouts where = residence->where;
	Space space;

	where.bias = bias;
	bool done = space_open(&space, hold, true, error) &&
	            (ledger_grant(residence->ledger, plan, &where.first_cell) ||
	             refuse(error, "there are too many probes; use a narrower pattern"));
	if (done)
		drop_unloaded(residence, &space);
	placed.known_as = find_unused_known_area(residence);
	done = done &&
	       (placed.known_as < AREAS_MAX ||
	        refuse(error, "too many modules have probes; use a narrower pattern")) &&
	       map_area(residence, &space, plan, &where, error) &&
	       write_area(residence, &placed, &space, plan, where, is_fresh, error);
	g_array_append_val(residence->placed, placed);
	return done;
}
