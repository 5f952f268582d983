#include "probe/prober.h"

#include <signal.h>

#include "arch/stubs.h"
#include "os/memory.h"
#include "os/procfs.h"
#include "probe/collecting.h"
#include "probe/compiled_probes.h"
#include "probe/patch/policy.h"
#include "probe/patch/removal.h"
#include "probe/patch/shm_growth.h"
#include "probe/patch/staged_copy.h"
#include "probe/placing.h"
#include "probe/read/results.h"

#define RESCAN_PERIOD (100 * MILLISECOND)

/* Ends the recording. A launched program is killed only if none of its own code has run yet. */
static void fail(Prober *prober, Session *session, GError *error)
{
	g_propagate_error(prober->error ? NULL : &prober->error, error);
	if (prober->launched)
		kill(prober->launched, SIGKILL);
	prober->launched = 0;
	hooks_end_tracing(session);
}

static bool review(Prober *prober, const Maps *maps, bool is_attach, GError **error)
{
	bool may_load_code = placing_plan_all(prober, maps);

	return prober->options.review(prober->options.context, may_load_code, is_attach, error) &&
	       results_check_plans(planner_plans(prober->planner), error) &&
	       (!prober->options.heap.is_on ||
	        results_check_allocators(planner_plans(prober->planner), error));
}

static void review_launch(Prober *prober, Session *session)
{
	g_autoptr(Maps) maps = hooks_maps(session, prober->launched, false);
	GError *error = NULL;

	hooks_pause_sampling(session);
	if (!review(prober, maps, false, &error))
		fail(prober, session, error);
	prober->launched = 0;
}

static void check_allocators(Prober *prober, const Instrumentation *process)
{
	g_autoptr(GPtrArray) plans = g_ptr_array_new();
	g_autoptr(GError) error = NULL;

	for (uint32_t i = 0; i < process->stub_areas->len; i++)
		g_ptr_array_add(plans,
		                (void *)(uintptr_t)g_array_index(process->stub_areas, StubArea, i).plan);
	if (!results_check_allocators(plans, &error))
		readings_note_gap(prober->readings, "A program's allocations are not counted; %s.",
		                  error->message);
}

/* Once a new program has its libraries. Only the one that was launched can still be refused. */
static void review_program(Prober *prober, Session *session, Instrumentation *process)
{
	process->is_loading = false;
	if (process->pid == prober->launched)
		review_launch(prober, session);
	else if (prober->options.heap.is_on)
		check_allocators(prober, process);
}

static bool prepare(void *context, pid_t pid, GError **error)
{
	Prober *prober = context;
	g_autoptr(GArray) tids = procfs_threads(pid);
	g_autoptr(Maps) maps = NULL;
	pid_t tid = pid;

	for (uint32_t i = 0; !maps && i < tids->len; i++)
		maps = maps_read(prober->options.modules, tid = g_array_index(tids, pid_t, i), NULL);
	if (!maps) /* attaching will say why */
		return true;
	if (!prober->has_begun && !policy_check_process(tid, instrumentation_size(), error)) {
		g_prefix_error(error, "cannot put probes into process %d: ", pid);
		return false;
	}
	placing_plan_all(prober, maps);
	compiled_probes_choose(prober, pid, maps);
	return prober->has_begun || review(prober, maps, true, error);
}

static bool begin_with(Prober *prober, Session *session, pid_t pid, GError **error)
{
	g_autoptr(Maps) maps = hooks_maps(session, pid, true);
	g_autoptr(GError) failure = NULL;

	placing_plan_all(prober, maps);
	StopWorld *world = hooks_stop_world(session, pid, STOP_SCOPE_ALL);
	bool is_installed = placing_install(prober, world, CODE_RUNNING, &failure);

	stop_world_free(world);
	if (is_installed)
		compiled_probes_catch_up(prober, session, prober_instrumentation(prober, pid),
		                         CODE_RUNNING);
	if (is_installed || failure->code == G_FILE_ERROR_NOENT)
		return true;
	g_propagate_error(error, g_steal_pointer(&failure));
	return false;
}

/* A refusal ends the recording only for the target itself, on the first attach. */
static bool begin(void *context, Session *session, pid_t target, GError **error)
{
	Prober *prober = context;
	g_autoptr(GArray) pids = hooks_processes(session);
	const GPtrArray *plans = planner_plans(prober->planner);
	bool is_first = !prober->has_begun;

	prober->session = session;
	prober->is_resuming = prober->has_begun || prober->options.starts_after_samples;
	if (!is_first && prober->options.heap.tracks_frees) {
		collecting_add_heap_event(prober, HEAP_UNWATCHED, 0);
		readings_note(
		    prober->readings,
		    "Blocks from before a pause do not count as live, as their frees may be unseen.");
	}
	if (is_first && !begin_with(prober, session, target, error))
		return false;
	prober->has_begun = true;
	for (uint32_t i = 0; i < pids->len; i++) {
		pid_t pid = g_array_index(pids, pid_t, i);
		g_autoptr(GError) failure = NULL;

		if ((is_first && pid == target) || begin_with(prober, session, pid, &failure))
			continue;
		readings_note(prober->readings, "Some calls are not counted; %s.", failure->message);
		for (uint32_t k = 0; k < plans->len; k++)
			results_note_placement(plans->pdata[k], failure->message, true, false);
	}
	prober->is_resuming = false;
	if (!prober_is_waiting(prober))
		hooks_start_sampling(session);
	return true;
}

static bool has_load_hook(const Instrumentation *process)
{
	for (uint32_t i = 0; i < process->stub_areas->len; i++) {
		const Plan *plan = g_array_index(process->stub_areas, StubArea, i).plan;
		if (plan->has_load_hook && plan->module->elf->type == ET_DYN)
			return true;
	}
	return false;
}

/* False unless the process has a loader that will say when it is done. */
static bool find_loader(Instrumentation *process)
{
	for (uint32_t i = 0; i < process->stub_areas->len; i++) {
		const StubArea *stubs = &g_array_index(process->stub_areas, StubArea, i);
		if (stubs->plan->has_load_hook &&
		    loader_init(&process->loader, stubs->plan->module->elf, stubs->bias))
			return true;
	}
	return false;
}

static void arrive_by_exec(Prober *prober, StopWorld *world)
{
	g_autoptr(GError) error = NULL;

	collecting_forget(prober, hooks_session(world), world->pid);
	prober->launched = prober->has_begun ? 0 : world->pid;
	prober->has_begun = true;
	if (placing_install(prober, world, CODE_FRESH, &error)) {
		Instrumentation *process = prober_instrumentation(prober, world->pid);

		process->is_loading = find_loader(process);
		if (!process->is_loading)
			review_program(prober, hooks_session(world), process);
	} else if (error->code != G_FILE_ERROR_NOENT && prober->launched) {
		fail(prober, hooks_session(world), g_steal_pointer(&error));
	} else if (error->code != G_FILE_ERROR_NOENT) {
		g_free(prober->refusal);
		prober->refusal = g_strdup(error->message);
		readings_note(prober->readings, "A program's calls are not counted; %s.", error->message);
		prober->readings->heap_gaps += prober->options.heap.is_on;
	}
	hooks_resume_sampling(hooks_session(world));
	if (!prober_is_waiting(prober))
		hooks_start_sampling(hooks_session(world));
}

/* The parent that /proc names may not be the process that forked, which may have exited. */
static void arrive_by_fork(Prober *prober, StopWorld *world, ProcessEvent how)
{
	collecting_forget(prober, hooks_session(world), world->pid);
	g_autoptr(GList) processes = prober_instrumentations(prober);
	ThreadStat stat = { 0 };
	bool is_stopped = stop_world_stop(world, NULL) && procfs_stat_of(world->pid, world->pid, &stat);
	const Instrumentation *parent = prober_instrumentation(prober, stat.parent);

	if (parent && !instrumentation_is_copied(parent, world))
		parent = NULL;
	for (const GList *link = processes; link && is_stopped && !parent; link = link->next)
		parent = instrumentation_is_copied(link->data, world) ? link->data : NULL;
	Instrumentation *process =
	    parent && how == PROCESS_FORK ? instrumentation_inherit(parent, world) : NULL;
	if (process) {
		g_hash_table_insert(prober->processes, GINT_TO_POINTER(world->pid), process);
		compiled_probes_inherit(prober, hooks_session(world), parent->pid, world->pid);
	}
	if (how != PROCESS_UNWANTED_FORK)
		return;
	if (parent)
		instrumentation_clean_child(parent, world);
	stop_world_detach(world);
}

static void arrive(void *context, Session *session, pid_t pid, ProcessEvent how)
{
	g_autoptr(StopWorld) world = hooks_stop_world(session, pid, STOP_SCOPE_ALL);
	Instrumentation *process = prober_instrumentation(context, pid);

	((Prober *)context)->session = session;
	if (how == PROCESS_EXEC)
		arrive_by_exec(context, world);
	else if (how != PROCESS_NEW_THREAD)
		arrive_by_fork(context, world, how);
	else if (process && stop_world_stop(world, NULL))
		instrumentation_allow_threads(process, world);
}

static void fire_trigger(Prober *prober, Session *session, TriggerState trigger)
{
	g_autoptr(GList) processes = prober_instrumentations(prober);

	collecting_read_all(prober);
	prober->settings.trigger = trigger;
	for (const GList *link = processes; link; link = link->next)
		((Instrumentation *)link->data)->shm_reader->shm->trigger = trigger;
	if (trigger == TRIGGER_STARTED)
		hooks_start_sampling(session);
	else
		hooks_end_tracing(session);
}

static void follow_loader(Prober *prober, Session *session, Instrumentation *process)
{
	placing_catch_up(prober, session, process, CODE_FRESH);
	if (process->is_loading &&
	    loader_has_finished(&process->loader, hooks_any_thread(session, process->pid)))
		review_program(prober, session, process);
}

/* Serves the requests of the threads that are waiting in the agent. */
static void answer(Prober *prober, Session *session, ShmReader *shm_reader, const GList *processes)
{
	uint64_t ticket = shm_reader->shm->asked;
	uint64_t requests = atomic_exchange(&shm_reader->shm->requests, 0);

	for (const GList *link = processes; link && requests & SHM_REQUEST_VIEW; link = link->next)
		if (((Instrumentation *)link->data)->shm_reader == shm_reader)
			shm_growth_answer(link->data, session, &prober->settings);
	if (requests & SHM_REQUEST_RING)
		shm_reader_serve_rings(shm_reader);
	if (shm_reader->heap && requests & SHM_REQUEST_BOUNDS)
		heap_reader_give_bounds(shm_reader->heap, session);
	if (shm_reader->heap && requests & HOOK_LOAD) /* a library may be about to be unloaded */
		heap_reader_drain(shm_reader->heap, session, DRAIN_ALL, prober->readings);
	for (const GList *link = processes; link && requests & HOOK_LOAD; link = link->next)
		if (((Instrumentation *)link->data)->shm_reader == shm_reader)
			follow_loader(prober, session, link->data);
	for (const GList *link = processes; link && requests & SHM_REQUEST_CODE; link = link->next)
		if (((Instrumentation *)link->data)->shm_reader == shm_reader)
			compiled_probes_catch_up(prober, session, link->data, CODE_FRESH);
	for (const GList *link = processes; link && requests & SHM_REQUEST_BOUNDS; link = link->next)
		if (((Instrumentation *)link->data)->shm_reader == shm_reader)
			instrumentation_follow_tasks(link->data, session);
	for (const GList *link = processes; link && shm_reader->heap; link = link->next)
		if (((Instrumentation *)link->data)->shm_reader == shm_reader)
			instrumentation_guide_copies(link->data, session);
	if (requests & HOOK_START && prober->settings.trigger == TRIGGER_WAITING)
		fire_trigger(prober, session, TRIGGER_STARTED);
	else if (requests & HOOK_STOP && prober->settings.trigger == TRIGGER_STARTED)
		fire_trigger(prober, session, TRIGGER_STOPPED);
	hooks_resume_sampling(session); /* before the answer, so that no call begins in the gap */
	shm_reader->shm->answered = ticket;
	prober->eager_until_ns = clock_now() + EAGER_FOR;
}

/* Forgets processes that have ended, and finds new modules where the loader has no hook. Until
 * sampling starts, nothing else reads the mappings. */
static void rescan_processes(Prober *prober, Session *session)
{
	g_autoptr(GList) processes = prober_instrumentations(prober);

	for (const GList *link = processes; link; link = link->next) {
		Instrumentation *process = link->data;
		g_autoptr(Maps) maps = hooks_maps(session, process->pid, prober_is_waiting(prober));

		if (!hooks_has_process(session, process->pid))
			collecting_forget(prober, session, process->pid);
		else if (!has_load_hook(process) && placing_has_work(prober, process, session, maps))
			placing_catch_up(prober, session, process, CODE_MISSED);
		else if (!has_load_hook(process) || !compiled_probes_are_hooked(prober, process))
			compiled_probes_catch_up(prober, session, process, CODE_MISSED);
	}
}

static int64_t service(void *context, Session *session, int64_t now_ns)
{
	Prober *prober = context;
	g_autoptr(GList) processes = prober_instrumentations(prober);

	for (const GList *link = processes; link; link = link->next) {
		ShmReader *shm_reader = ((Instrumentation *)link->data)->shm_reader;

		shm_reader_renew_wait_budget(shm_reader);
		shm_growth_resume(link->data, session);
		placing_follow_moves(prober, session, link->data);
		if (prober->settings.trigger == TRIGGER_STARTED)
			shm_reader_take_spans(shm_reader, session, prober->readings);
		if (shm_reader->heap &&
		    heap_reader_drain(shm_reader->heap, session, DRAIN_SOME, prober->readings))
			prober->eager_until_ns = MAX(prober->eager_until_ns, now_ns + POLL_PERIOD);
		if (shm_reader->heap)
			instrumentation_guide_copies(link->data, session);
		if (shm_reader->shm->asked != shm_reader->shm->answered)
			answer(prober, session, shm_reader, processes);
	}
	if (processes && now_ns >= prober->next_spot_check_ns) {
		uint64_t turn = prober->spot_checks++, count = g_list_length(processes);

		placing_spot_check(prober, session, g_list_nth_data(processes, (guint)(turn % count)),
		                   turn / count);
		prober->next_spot_check_ns = now_ns + POLL_PERIOD;
	}
	if (now_ns >= prober->next_rescan_ns) {
		rescan_processes(prober, session);
		prober->next_rescan_ns = now_ns + RESCAN_PERIOD;
	}
	return clock_now() + (now_ns < prober->eager_until_ns ? EAGER_POLL_PERIOD : POLL_PERIOD);
}

static void before_exit(void *context, Session *session, pid_t pid)
{
	Instrumentation *process = prober_instrumentation(context, pid);

	if (process)
		placing_check_at_end(context, session, process, pid);
}

static bool has_staged_copy(const void *process, const StopWorld *world)
{
	return staged_copy_exists(process, world);
}

static void leave(Prober *prober, Session *session, Instrumentation *process)
{
	pid_t pid = process->pid;

	placing_check_at_end(prober, session, process, hooks_any_thread(session, pid));
	g_autoptr(StopWorld) world = hooks_stop_world(session, pid, STOP_SCOPE_GENTLE);
	g_autoptr(GError) error = NULL;
	bool is_vacated = false;

	if (!(stop_world_stop(world, &error) &&
	      removal_run(world, &(RemovalCheck){ has_staged_copy, process }, &is_vacated)) &&
	    hooks_has_process(session, pid) && !(error && error->code == G_FILE_ERROR_NOENT))
		readings_note(
		    prober->readings,
		    "Some probes could not be taken out of process %d. They do no harm, and the next "
		    "recording with probes takes them out.",
		    pid);
}

static void finish(void *context, Session *session)
{
	Prober *prober = context;
	g_autoptr(GList) processes = prober_instrumentations(prober);

	prober->session = NULL;
	for (const GList *link = processes; link; link = link->next)
		shm_reader_close(((Instrumentation *)link->data)->shm_reader);
	for (const GList *link = processes; link; link = link->next)
		leave(prober, session, link->data);
	for (const GList *link = processes; link; link = link->next)
		collecting_forget(prober, session, ((Instrumentation *)link->data)->pid);
	prober->is_in_gap = false;
}

/* If the agent has faulted at `pc` (see call.h), the size of the instruction to skip; else 0. */
static size_t own_fault(void *context, pid_t pid, pid_t tid, uint64_t pc)
{
	const Instrumentation *process = prober_instrumentation(context, pid);
	uint8_t bytes[SKIPPABLE_BYTES];

	return process && pc - process->agent.start < process->agent.size &&
	               memory_read_all(tid, pc, bytes, sizeof bytes)
	           ? stub_skippable_size(bytes)
	           : 0;
}

Prober *prober_new(const ProberOptions *options)
{
	Prober *prober = g_new0(Prober, 1);

	prober->options = *options;
	prober->hooks = (TracerHooks){ prober,     prepare,           begin,
		                           arrive,     collecting_depart, service,
		                           finish,     own_fault,         collecting_mark_gap,
		                           before_exit };
	prober->settings = (ShmSettings){
		&prober->futexes,    calibration_measure(options->tasks & TASK_TIME),
		options->slow_ns,    options->tasks & TASK_START ? TRIGGER_WAITING : TRIGGER_STARTED,
		options->heap,       options->tasks & (TASK_TIME | TASK_FRAME),
		options->needs_room, options->may_have_many_probes
	};
	prober->options.chooser.reads_clock = prober->settings.keeps_times || options->heap.is_on;
	prober->planner = planner_new(options->symbols, &prober->options.chooser, options->modules);
	prober->compiled = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)compiled_code_free);
	prober->processes =
	    g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)instrumentation_free);
	prober->readings = readings_new();
	return prober;
}

void prober_free(Prober *prober)
{
	if (!prober)
		return;
	g_hash_table_unref(prober->processes);
	g_hash_table_unref(prober->compiled);
	planner_free(prober->planner);
	readings_free(prober->readings);
	g_clear_error(&prober->error);
	g_free(prober->refusal);
	g_free(prober);
}

const TracerHooks *prober_hooks(Prober *prober)
{
	return &prober->hooks;
}

Readings *prober_read(Prober *prober, bool with_figures)
{
	const Calibration *calibration = &prober->settings.calibration;
	Readings *readings = prober->readings;

	if (with_figures)
		collecting_read_all(prober);
	/* A span's probe must be known by the time that it comes. */
	if (with_figures || readings->spans->len > 0)
		results_take_changed(planner_plans(prober->planner), readings);
	readings->cost_ps =
	    calibration->outer_cost * calibration->scale / (1 << TICK_BITS) * 1000 >> SCALE_BITS;
	prober->readings = readings_new();
	return readings;
}

bool prober_has_accepted(const Prober *prober)
{
	return prober->has_begun && !prober->launched && !prober->error;
}

GError *prober_take_error(Prober *prober)
{
	return g_steal_pointer(&prober->error);
}

const char *prober_refusal(const Prober *prober)
{
	return prober->refusal;
}

bool prober_is_waiting(const Prober *prober)
{
	return prober->settings.trigger == TRIGGER_WAITING;
}

Planner *prober_planner(const Prober *prober)
{
	return prober->planner;
}
