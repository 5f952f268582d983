#include "probe/placing.h"

#include "probe/collecting.h"
#include "probe/patch/lost_jumps.h"
#include "probe/patch/policy.h"
#include "probe/patch/stub_area.h"
#include "probe/plan/plan_builder.h"
#include "probe/read/results.h"

enum { SLOW_TO_PLACE_UNITS = 500 }; /* these take milliseconds, which would look like a stall */

bool placing_plan_all(Prober *prober, const Maps *maps)
{
	bool may_load_code = prober->options.children;

	/* The C library comes last: its internal functions are chosen only if nothing else matches. */
	for (int is_last = 0; is_last < 2; is_last++) {
		for (uint32_t i = 0; maps && i < maps->code->len; i++) {
			Module *module = g_array_index(maps->code, CodeMapping, i).module;
			if (!planner_takes(module) || plan_is_c_library(module) != is_last)
				continue;
			if (prober->session && !planner_find(prober->planner, module))
				hooks_pause_sampling(prober->session);
			may_load_code |= planner_get(prober->planner, module, prober_renew_wait_budgets, prober)
			                     ->may_load_code;
		}
	}
	return may_load_code;
}

/* A program may map a part of a file's code a second time, as V8 does. A copy that it has made
 * elsewhere gets no jumps, since it may be on its way to the original's address. */
static bool lacks_probes(const Prober *prober, const Instrumentation *process, const Maps *maps,
                         const CodeMapping *mapping, pid_t tid)
{
	const Plan *plan = planner_find(prober->planner, mapping->module);

	return planner_takes(mapping->module) &&
	       moved_code_place(maps->moved, mapping->module, mapping->bias) != COPY_ELSEWHERE &&
	       (!plan ||
	        (plan_has_unit_in(plan, mapping->start - mapping->bias, mapping->end - mapping->bias) &&
	         !stub_area_is_placed(process, plan, mapping->bias, maps, tid)));
}

bool placing_has_work(const Prober *prober, const Instrumentation *process, const Session *session,
                      const Maps *maps)
{
	for (uint32_t i = 0; maps && i < maps->code->len; i++)
		if (lacks_probes(prober, process, maps, &g_array_index(maps->code, CodeMapping, i),
		                 hooks_any_thread(session, process->pid)))
			return true;
	return false;
}

void placing_place(Prober *prober, Instrumentation *process, StopWorld *world, Plan *plan,
                   uint64_t bias, CodeAge age)
{
	g_autoptr(GError) error = NULL;

	if (plan->units->len >= SLOW_TO_PLACE_UNITS)
		hooks_pause_sampling(hooks_session(world));
	process->has_missed_code |= plan->compiler && age == CODE_MISSED;
	prober_renew_wait_budgets(prober);
	if (!stub_area_place(process, world, plan, bias, age == CODE_FRESH, &error) &&
	    hooks_has_process(hooks_session(world), world->pid))
		readings_note(prober->readings, "%s has no probes: %s.",
		              plan->is_compiled ? "Some compiled code" : plan->module->path,
		              error->message);
	results_note_placement(plan, error ? error->message : NULL, age == CODE_MISSED,
	                       prober->is_resuming);
}

/* Unwinders are hooked first, so that no thread is in a stub that it cannot unwind through. */
static void place_all(Prober *prober, Instrumentation *process, StopWorld *world, const Maps *maps,
                      CodeAge age)
{
	for (int is_first = 1; is_first >= 0; is_first--) {
		for (uint32_t i = 0; maps && i < maps->code->len && stop_world_caller(world); i++) {
			const CodeMapping *mapping = &g_array_index(maps->code, CodeMapping, i);
			Plan *plan = planner_find(prober->planner, mapping->module);

			process->may_lock |= plan && plan->locks_memory;
			if (plan && plan->has_unwinder == is_first &&
			    lacks_probes(prober, process, maps, mapping, stop_world_caller(world)->tid))
				placing_place(prober, process, world, plan, mapping->bias, age);
		}
	}
	prober_renew_wait_budgets(prober);
}

bool placing_install(Prober *prober, StopWorld *world, CodeAge age, GError **error)
{
	Instrumentation *process = stop_world_stop(world, error) &&
	                                   (age != CODE_FRESH || policy_check_start(world->pid, error))
	                               ? instrumentation_install(world, &prober->settings, error)
	                               : NULL;
	if (!process) {
		g_prefix_error(error, "cannot put probes into process %d: ", world->pid);
		return false;
	}
	g_autoptr(Maps) maps = hooks_maps(hooks_session(world), world->pid, false);

	g_hash_table_insert(prober->processes, GINT_TO_POINTER(world->pid), process);
	if (process->is_single_threaded)
		hooks_watch_for_thread(hooks_session(world), world->pid);
	placing_plan_all(prober, maps);
	place_all(prober, process, world, maps, age);
	prober->eager_until_ns = clock_now() + EAGER_FOR;
	return true;
}

static bool has_lost_jumps(const Instrumentation *process, Session *session, pid_t tid)
{
	g_autoptr(Maps) maps = hooks_maps(session, process->pid, false);

	for (uint32_t i = 0; i < process->stub_areas->len; i++)
		if (lost_jumps_exist(&g_array_index(process->stub_areas, StubArea, i), maps, tid))
			return true;
	return false;
}

/* Without a `world`, the loss is only reported. */
static void repair_lost_jumps(Prober *prober, Session *session, Instrumentation *process, pid_t tid,
                              StopWorld *world)
{
	g_autoptr(Maps) maps = hooks_maps(session, process->pid, true);

	for (uint32_t i = 0; i < process->stub_areas->len; i++) {
		const StubArea *stubs = &g_array_index(process->stub_areas, StubArea, i);
		uint32_t tasks =
		    lost_jumps_exist(stubs, maps, tid) ? lost_jumps_repair(stubs, maps, tid, world) : 0;

		if (tasks)
			readings_note(prober->readings,
			              "Some calls in %s were missed: the program replaced its code with a "
			              "copy that had no probes.",
			              stubs->plan->module->path);
		if (tasks & TASK_FREE && prober->options.heap.tracks_frees)
			collecting_add_heap_event(prober, HEAP_UNWATCHED, 0);
	}
}

static void put_back_lost_jumps(Prober *prober, Session *session, Instrumentation *process)
{
	pid_t tid = hooks_any_thread(session, process->pid);
	if (!has_lost_jumps(process, session, tid))
		return;
	g_autoptr(StopWorld) world = hooks_stop_world(session, process->pid, STOP_SCOPE_ALL);
	bool is_stopped = stop_world_stop(world, NULL);

	tid = hooks_any_thread(session, process->pid);
	repair_lost_jumps(prober, session, process, tid, is_stopped ? world : NULL);
	process->lacks_jumps = has_lost_jumps(process, session, tid);
}

void placing_catch_up(Prober *prober, Session *session, Instrumentation *process, CodeAge age)
{
	g_autoptr(Maps) maps = hooks_maps(session, process->pid, true);
	bool has_lost_all = false;

	for (uint32_t i = 0; age == CODE_FRESH && i < process->stub_areas->len; i++)
		has_lost_all |= lost_jumps_note_loading(&g_array_index(process->stub_areas, StubArea, i),
		                                        maps, hooks_any_thread(session, process->pid));
	if (has_lost_all)
		put_back_lost_jumps(prober, session, process);
	if (!placing_has_work(prober, process, session, maps))
		return;
	g_autoptr(StopWorld) world = hooks_stop_world(session, process->pid, STOP_SCOPE_RUNNING);

	if (age == CODE_FRESH && stop_world_stop(world, NULL))
		for (uint32_t i = 0; i < world->threads->len; i++)
			if (stop_world_thread(world, i)->pc - process->agent.start >= process->agent.size)
				stop_world_let_run(world, stop_world_thread(world, i));
	placing_plan_all(prober, maps);
	if (shm_reader_take_timeout(process->shm_reader, HOOK_LOAD))
		age = CODE_MISSED;
	world->scope = age == CODE_FRESH ? STOP_SCOPE_RUNNING : STOP_SCOPE_ALL;
	if (placing_has_work(prober, process, session, maps) && stop_world_stop(world, NULL))
		place_all(prober, process, world, maps, age);
}

void placing_follow_moves(Prober *prober, Session *session, Instrumentation *process)
{
	g_autoptr(Maps) maps = hooks_maps(session, process->pid, false);
	if (!maps || moved_code_changes(maps->moved) == process->moves_seen)
		return;

	process->moves_seen = moved_code_changes(maps->moved);
	put_back_lost_jumps(prober, session, process);
	if (placing_has_work(prober, process, session, maps))
		placing_catch_up(prober, session, process, CODE_MISSED);
}

void placing_spot_check(Prober *prober, Session *session, Instrumentation *process, uint64_t turn)
{
	g_autoptr(Maps) maps = hooks_maps(session, process->pid, false);
	guint count = process->stub_areas->len;

	if (count > 0 && !process->lacks_jumps &&
	    lost_jumps_spot_check(&g_array_index(process->stub_areas, StubArea, turn % count), maps,
	                          hooks_any_thread(session, process->pid), turn / count))
		put_back_lost_jumps(prober, session, process);
}

void placing_check_at_end(Prober *prober, Session *session, Instrumentation *process, pid_t tid)
{
	if (has_lost_jumps(process, session, tid))
		repair_lost_jumps(prober, session, process, tid, NULL);
}
