#include "probe/patch/instrumentation.h"

#include "os/memory.h"
#include "os/proc_maps.h"
#include "probe/patch/policy.h"
#include "probe/patch/removal.h"
#include "probe/patch/shared_code.h"

enum {
	REMOVALS_MAX = 8,
	FIRST_VIEW_BYTES = 384 << 10, /* room for the rings and some twenty threads */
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

static void stub_area_clear(void *stubs)
{
	g_clear_pointer(&((StubArea *)stubs)->multi_thread_code, g_bytes_unref);
	g_array_unref(((StubArea *)stubs)->patches);
}

static GArray *stub_area_list_new(void)
{
	GArray *list = g_array_new(FALSE, FALSE, sizeof(StubArea));

	g_array_set_clear_func(list, stub_area_clear);
	return list;
}

bool instrumentation_set_in_table(const Instrumentation *process, pid_t tid, size_t offset,
                                  uint64_t value)
{
	return memory_write_all(tid, process->load.table + offset, &value, sizeof value);
}

/* The size is written last, so that a running thread never takes its view for larger than it is. */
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

/* The view at least doubles, unless the process's limits leave room only for what is needed. */
bool instrumentation_grow_view(Instrumentation *process, const AddressSpace *space, uint64_t least)
{
	const uint64_t extras[] = { process->view.size, SPARE_VIEW_BYTES };

	if (least <= process->view.size)
		return true;
	if (least > SHM_BYTES_MAX || !address_space_may_alias(space, NO_FILTER))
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
		const WorldThread *thread = stop_world_thread(world, i);
		if (thread->stopped && !stop_world_read(world, thread->thread_pointer, &key, sizeof key) &&
		    (thread->thread_pointer || world->threads->len > 1))
			return policy_refuse(error,
			                     "its threads have no thread-local storage, which probes need");
	}
	return true;
}

/* The size of a view that cannot grow later. It leaves room for mlockall, as it is not yet known
 * whether the program calls that. */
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
	bool is_fixed = !address_space_may_alias(space, NO_FILTER);
	uint64_t size =
	    is_fixed ? choose_fixed_view(stop_world_caller(space->world)->tid) : FIRST_VIEW_BYTES;
	AreaExtent table = { address_space_map_private(space, table_size(), error), table_size() };
	AreaExtent shm = { 0, size }, *agent = &process->agent;
	uint64_t serial = emit_serial(), hook = 0;
	g_autoptr(GByteArray) draft = emit_agent(0, serial, table, shm, &hook);

	if (table.start)
		shm.start = address_space_map_shm(space, shm.size, settings, &process->shm_reader, error);
	if (shm.start && is_fixed)
		shm_reader_fit_rings(process->shm_reader, size);
	if (shm.start)
		*agent = (AreaExtent){
			address_space_map_code(space, draft->len, (AreaExtent){ 0 }, false, error), draft->len
		};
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
	                     policy_refuse(error, "its memory cannot be written")))
		return true;
	address_space_unmap(space, *agent);
	address_space_unmap(space, shm);
	address_space_unmap(space, table);
	return false;
}

Instrumentation *instrumentation_install(StopWorld *world, const ShmSettings *settings,
                                         GError **error)
{
	bool is_restored = true, is_vacated = false;
	AddressSpace space;

	if (!policy_check_process(stop_world_caller(world)->tid, instrumentation_size(), error) ||
	    !address_space_open(&space, world, true, error))
		return NULL;
	for (int i = 0; i < REMOVALS_MAX && is_restored && !is_vacated; i++)
		is_restored = removal_run(world, NULL, &is_vacated);
	if (!is_vacated) {
		policy_refuse(
		    error,
		    is_restored
		        ? "a thread stays inside the probes that an earlier cgattach left; try again"
		        : "the probes that an earlier cgattach left cannot be taken out of its code");
		return NULL;
	}
	if (!check_thread_pointers(world, error))
		return NULL;
	Instrumentation *process = g_new0(Instrumentation, 1);

	process->pid = world->pid;
	process->first_maps = hooks_maps(hooks_session(world), world->pid, false);
	process->stub_areas = stub_area_list_new();
	process->is_single_threaded = settings->may_have_many_probes && world->threads->len == 1;
	if (!map_agent(process, &space, settings, error)) {
		instrumentation_free(process);
		return NULL;
	}
	WorldThread *thread = stop_world_caller(world);
	if (thread && !thread->thread_pointer)
		stop_world_set_thread_pointer(thread,
		                              process->load.table + offsetof(ThreadTable, dummy_tls));
	return process;
}

/* A forked copy has the parent's agent, but MADV_WIPEONFORK has zeroed its ThreadTable. */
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

/* The two versions of the stubs differ only in whole instructions, so a thread may be anywhere. */
static void write_multi_thread_code(const Instrumentation *process, const StopWorld *world)
{
	for (uint32_t i = 0; i < process->stub_areas->len; i++) {
		const StubArea *stubs = &g_array_index(process->stub_areas, StubArea, i);
		size_t size = 0;
		const char *bytes =
		    stubs->multi_thread_code ? g_bytes_get_data(stubs->multi_thread_code, &size) : NULL;

		if (bytes)
			stop_world_write(world, stubs->area.start + sizeof(AreaHeader),
			                 bytes + sizeof(AreaHeader), size - sizeof(AreaHeader));
	}
}

void instrumentation_allow_threads(Instrumentation *process, const StopWorld *world)
{
	write_multi_thread_code(process, world);
	process->is_single_threaded = false;
	for (uint32_t i = 0; i < process->stub_areas->len; i++)
		g_clear_pointer(&g_array_index(process->stub_areas, StubArea, i).multi_thread_code,
		                g_bytes_unref);
}

/* The parent's view may have grown since the fork. */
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

/* Threads may be copying meanwhile. So the word that turns that on is written last. */
static bool write_guide(const Instrumentation *process, pid_t tid, const CopyGuide *guide)
{
	size_t at = offsetof(ThreadTable, copy_guide), rest = offsetof(CopyGuide, epoch);

	return (!guide->shutdown_flag || memory_write_all(tid, process->load.table + at + rest,
	                                                  &guide->epoch, sizeof *guide - rest)) &&
	       instrumentation_set_in_table(process, tid, at + offsetof(CopyGuide, shutdown_flag),
	                                    guide->shutdown_flag);
}

Instrumentation *instrumentation_inherit(const Instrumentation *parent, const StopWorld *child)
{
	Instrumentation *process = g_memdup2(parent, sizeof *parent);

	process->view = find_inherited_view(parent, child);
	process->size_refused = 0;
	process->follows_tasks = false;
	process->is_growth_deferred = false;
	process->copy_guide = (CopyGuide){ 0 };
	if (!process->view.start || !switch_on(process, child)) {
		g_free(process);
		return NULL;
	}
	/* The parent's guide serves until the child's own runtime is found, and gives one. */
	write_guide(process, child->pid, &parent->copy_guide);
	process->pid = child->pid;
	process->first_maps = maps_ref(parent->first_maps);
	process->shm_reader = shm_reader_ref(parent->shm_reader);
	process->stub_areas = stub_area_list_new();
	for (uint32_t i = 0; i < parent->stub_areas->len; i++) {
		StubArea stubs = g_array_index(parent->stub_areas, StubArea, i);
		stubs.multi_thread_code =
		    stubs.multi_thread_code ? g_bytes_ref(stubs.multi_thread_code) : NULL;
		g_array_ref(stubs.patches);
		g_array_append_val(process->stub_areas, stubs);
	}
	instrumentation_allow_threads(process, child); /* single-thread cells are the parent's */
	return process;
}

void instrumentation_clean_child(const Instrumentation *parent, StopWorld *child)
{
	g_autoptr(Maps) maps = hooks_maps(hooks_session(child), parent->pid, false);
	g_autoptr(GArray) shared = shared_code_list(child);

	if (!maps)
		maps = hooks_maps(hooks_session(child), child->pid, true);
	/* If jumps remain, single-thread stubs would count the child's calls as its parent's. */
	if (maps && !patching_take_out(child, maps->areas, shared, false))
		write_multi_thread_code(parent, child);
}

void instrumentation_follow_tasks(Instrumentation *process, const Session *session)
{
	if (process->follows_tasks)
		return;
	TaskLayout tasks = hooks_find_task_layout(session, process->pid);
	pid_t tid = hooks_any_thread(session, process->pid);

	process->follows_tasks =
	    tasks.task_at &&
	    instrumentation_set_in_table(process, tid, offsetof(ThreadTable, tasks.low_at),
	                                 (uint64_t)tasks.low_at) &&
	    instrumentation_set_in_table(process, tid, offsetof(ThreadTable, tasks.size_at),
	                                 (uint64_t)tasks.size_at) &&
	    instrumentation_set_in_table(process, tid, offsetof(ThreadTable, tasks.task_at),
	                                 (uint64_t)tasks.task_at);
}

void instrumentation_guide_copies(Instrumentation *process, const Session *session)
{
	CopyGuide guide = hooks_guide_copies(session, process->pid);
	pid_t tid = hooks_any_thread(session, process->pid);

	if (guide.shutdown_flag && loader_is_unloading(&process->loader, tid)) /* perhaps the runtime */
		guide.shutdown_flag = 0;
	if (memcmp(&guide, &process->copy_guide, sizeof guide) != 0 &&
	    write_guide(process, tid, &guide))
		process->copy_guide = guide;
}

void instrumentation_free(Instrumentation *process)
{
	if (!process)
		return;
	shm_reader_unref(process->shm_reader);
	g_array_unref(process->stub_areas);
	maps_unref(process->first_maps);
	g_free(process);
}
