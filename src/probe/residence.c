#include "probe/residence.h"

#include <string.h>
#include <unistd.h>

#include "module/memory.h"
#include "probe/policy.h"

enum { EVICTIONS_MAX = 8 };

static uint64_t table_size(void)
{
	return (sizeof(ThreadTable) / (uint64_t)getpagesize() + 1) * (uint64_t)getpagesize();
}

uint64_t residence_size(const BoardSettings *settings)
{
	return ledger_size(settings->cells) + table_size();
}

static bool refuse(GError **error, const char *reason)
{
	g_set_error_literal(error, G_FILE_ERROR, G_FILE_ERROR_FAILED, reason);
	return false;
}

/* A thread that had no thread pointer of its own may still have ours. */
static bool take_back_stand_ins(const Hold *hold, const GPtrArray *areas)
{
	bool all_seen = true;

	for (uint32_t i = 0; i < hold->threads->len; i++) {
		HeldThread *thread = held_at(hold, i);
		for (uint32_t k = 0; k < areas->len; k++) {
			AreaExtent table = ((const ProbeArea *)areas->pdata[k])->header.data[0];
			if (thread->stopped && thread->thread_pointer - table.start < table.size) {
				hold_set_thread_pointer(thread, 0);
				all_seen = hold->threads->len == 1;
			}
		}
	}
	return all_seen;
}

static bool evict(Hold *hold, bool *emptied)
{
	g_autoptr(Maps) maps = hooks_maps(hooks_session(hold), hold->pid, true);
	Space space;

	*emptied = !maps || maps->areas->len == 0;
	if (*emptied)
		return true;
	if (!patching_take_out(hold, maps->areas))
		return false;
	*emptied = patching_evacuate(hold, maps->areas);
	if (!*emptied || !take_back_stand_ins(hold, maps->areas) ||
	    !space_open(&space, hold, false, NULL))
		return true;
	for (uint32_t i = 0; i < maps->areas->len; i++) {
		const AreaHeader *header = &((const ProbeArea *)maps->areas->pdata[i])->header;

		for (size_t k = 0; k < G_N_ELEMENTS(header->data); k++) {
			const DataMapping *mapping = maps_find_data(maps, header->data[k].start);
			if (mapping && header->data[k].size <= mapping->end - header->data[k].start)
				space_unmap(&space, header->data[k]);
		}
		space_unmap(&space, (AreaExtent){ header->address, header->size });
	}
	space_tidy(&space);
	return true;
}

/* One that was forked just before its parent's code was restored has a copy with the jumps. */
static void clean_late_children(Session *session)
{
	g_autoptr(GArray) pids = hooks_take_late_children(session);

	for (uint32_t i = 0; i < pids->len; i++) {
		pid_t pid = g_array_index(pids, pid_t, i);
		g_autoptr(Hold) child = hooks_hold(session, pid, HOLD_ALL);
		g_autoptr(Maps) maps = hold_gather(child, NULL) ? hooks_maps(session, pid, true) : NULL;

		if (maps)
			patching_take_out(child, maps->areas);
		hold_dismiss(child);
	}
}

bool residence_evict(Hold *hold, bool *emptied)
{
	bool restored = evict(hold, emptied);

	clean_late_children(hooks_session(hold));
	return restored;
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

	residence->ledger = ledger_new(fd, ledger_size(settings->cells), &settings->calibration,
	                               settings->slow_ns, settings->gate, error);
	if (residence->ledger && settings->heap.is_on)
		residence->ledger->heap =
		    heap_reader_new(residence->ledger->board, &settings->heap, settings->calibration.scale);
	return residence->ledger;
}

static bool switch_on(const Residence *residence, const Hold *hold)
{
	uint64_t table = residence->where.table;
	const uint64_t values[] = { residence->board, (uint64_t)hold->pid,
		                        table + offsetof(ThreadTable, stand_in) };

	return hold_write(hold, table + offsetof(ThreadTable, board), values, sizeof values);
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

static bool map_runtime(Residence *residence, const Space *space, const BoardSettings *settings,
                        GError **error)
{
	AreaExtent table = { space_map_private(space, table_size(), error), table_size() };
	AreaExtent board = { 0, ledger_size(settings->cells) }, *runtime = &residence->runtime;
	uint64_t serial = emit_serial(), hook = 0;
	g_autoptr(GByteArray) draft = emit_runtime(0, serial, table, board, &hook);

	if (table.start)
		board.start = space_map_shared(space, board.size, open_ledger,
		                               &(Installing){ residence, settings }, error);
	if (board.start)
		*runtime =
		    (AreaExtent){ space_map_code(space, draft->len, (AreaExtent){ 0 }, error), draft->len };
	g_autoptr(GByteArray) bytes = emit_runtime(runtime->start, serial, table, board, &hook);
	residence->board = board.start;
	residence->where = (Whereabouts){ .owner = serial,
		                              .hook = runtime->start + hook,
		                              .table = table.start,
		                              .chunks = board.start + offsetof(Board, chunks) };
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

	if (!policy_check_process(hold_caller(hold)->tid, residence_size(settings), error) ||
	    !space_open(&space, hold, true, error))
		return NULL;
	for (int i = 0; i < EVICTIONS_MAX && residence_evict(hold, &emptied) && !emptied; i++)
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
	residence->is_alone = settings->cells == CELLS_MAX && hold->threads->len == 1;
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
	       hold_read(child, parent->where.table + offsetof(ThreadTable, board), &board,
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

Residence *residence_inherit(const Residence *parent, const Hold *child)
{
	if (!switch_on(parent, child))
		return NULL;
	Residence *residence = g_memdup2(parent, sizeof *parent);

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
		patching_take_out(child, maps->areas);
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
static bool map_area(const Residence *residence, const Space *space, Plan *plan, Whereabouts *where,
                     GError **error)
{
	uint64_t page = (uint64_t)getpagesize(), first = where->first_cell * sizeof(uint64_t);
	uint64_t end = first + plan->by_cell->len * sizeof(uint64_t);
	bool is_alone = residence->is_alone && end > first && space_may_alias(space);
	AreaExtent *solo = &where->solo_pages;

	solo->size = is_alone ? (end + page - 1) / page * page - first / page * page : 0;
	where->solo_cell = is_alone;
	g_auto(Emitted) draft = emit_area(plan, where, NULL);
	where->area = space_map_code(space, draft.bytes->len + solo->size,
	                             extent_of(plan->module->elf, where->bias), error);
	if (!where->area || !is_alone)
		return where->area;
	solo->start = where->area + draft.bytes->len;
	where->solo_cell = solo->start + first % page;
	if (space_alias(space, residence->board + offsetof(Board, solo_cells) + first / page * page,
	                *solo, error))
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

static bool write_area(Placed *placed, const Space *space, Plan *plan, Whereabouts where,
                       bool is_fresh, GError **error)
{
	g_autofree const char **failures = g_new0(const char *, plan->units->len);
	g_auto(Emitted) emitted = emit_usable(space->hold, plan, &where, failures);

	placed->area = (AreaExtent){ where.area, emitted.bytes->len };
	placed->solo_pages = where.solo_pages;
	placed->threaded = g_steal_pointer(&emitted.threaded);
	if (!hold_write(space->hold, where.area, emitted.bytes->data, emitted.bytes->len))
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
	done = done && map_area(residence, &space, plan, &where, error) &&
	       write_area(&placed, &space, plan, where, is_fresh, error);
	g_array_append_val(residence->placed, placed);
	return done;
}
