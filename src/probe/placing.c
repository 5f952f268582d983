#include "probe/placing.h"

#include "probe/policy.h"
#include "probe/tally.h"

enum { SLOW_TO_PLACE_UNITS = 500 }; /* they take some milliseconds, which could pass for a stall */

bool placing_plan_all(Prober *prober, const Maps *maps)
{
	bool gets_code = prober->options.children;

	/* The C library comes last: its internal functions are chosen only if nothing else matches. */
	for (int is_last = 0; is_last < 2; is_last++) {
		for (uint32_t i = 0; maps && i < maps->code->len; i++) {
			Module *module = g_array_index(maps->code, CodeMapping, i).module;
			if (!planner_takes(module) || plan_is_c_library(module) != is_last)
				continue;
			if (prober->session && !planner_find(prober->planner, module))
				hooks_pause_sampling(prober->session);
			gets_code |=
			    planner_get(prober->planner, module, prober_keep_listening, prober)->gets_code;
		}
	}
	return gets_code;
}

/* A program may map a part of a file's code a second time, as V8 does. */
static bool lacks_probes(const Prober *prober, const Residence *residence,
                         const CodeMapping *mapping, pid_t tid)
{
	const Plan *plan = planner_find(prober->planner, mapping->module);

	return planner_takes(mapping->module) &&
	       (!plan ||
	        (plan_has_unit_in(plan, mapping->start - mapping->bias, mapping->end - mapping->bias) &&
	         !residence_has(residence, plan, mapping->bias, tid)));
}

bool placing_has_work(const Prober *prober, const Residence *residence, const Session *session,
                      const Maps *maps)
{
	for (uint32_t i = 0; maps && i < maps->code->len; i++)
		if (lacks_probes(prober, residence, &g_array_index(maps->code, CodeMapping, i),
		                 hooks_any_thread(session, residence->pid)))
			return true;
	return false;
}

static void place(Prober *prober, Residence *residence, Hold *hold, Plan *plan, uint64_t bias,
                  CodeAge age)
{
	g_autoptr(GError) error = NULL;

	if (plan->units->len >= SLOW_TO_PLACE_UNITS)
		hooks_pause_sampling(hooks_session(hold));
	prober_keep_listening(prober);
	if (!residence_place(residence, hold, plan, bias, age == CODE_FRESH, &error) &&
	    hooks_has_process(hooks_session(hold), hold->pid))
		prober_note(prober, "%s has no probes: %s.", plan->module->path, error->message);
	tally_placement(plan, error ? error->message : NULL, age == CODE_MISSED, prober->is_resuming);
}

/* Unwinders come first, so that no thread is in a stub that they cannot get past. */
static void place_all(Prober *prober, Residence *residence, Hold *hold, const Maps *maps,
                      CodeAge age)
{
	for (int is_first = 1; is_first >= 0; is_first--) {
		for (uint32_t i = 0; maps && i < maps->code->len && hold_caller(hold); i++) {
			const CodeMapping *mapping = &g_array_index(maps->code, CodeMapping, i);
			Plan *plan = planner_find(prober->planner, mapping->module);

			residence->may_lock |= plan && plan->locks_memory;
			if (plan && plan->has_unwinder == is_first &&
			    lacks_probes(prober, residence, mapping, hold_caller(hold)->tid))
				place(prober, residence, hold, plan, mapping->bias, age);
		}
	}
	prober_keep_listening(prober);
}

bool placing_install(Prober *prober, Hold *hold, CodeAge age, GError **error)
{
	Residence *residence =
	    hold_gather(hold, error) && (age != CODE_FRESH || policy_check_start(hold->pid, error))
	        ? residence_install(hold, &prober->settings, error)
	        : NULL;
	if (!residence) {
		g_prefix_error(error, "cannot put probes into process %d: ", hold->pid);
		return false;
	}
	g_autoptr(Maps) maps = hooks_maps(hooks_session(hold), hold->pid, false);

	g_hash_table_insert(prober->residences, GINT_TO_POINTER(hold->pid), residence);
	if (residence->is_alone)
		hooks_watch_for_thread(hooks_session(hold), hold->pid);
	placing_plan_all(prober, maps);
	place_all(prober, residence, hold, maps, age);
	prober->eager_until_ns = clock_now() + EAGER_FOR;
	return true;
}

void placing_catch_up(Prober *prober, Session *session, Residence *residence, CodeAge age)
{
	g_autoptr(Maps) maps = hooks_maps(session, residence->pid, true);
	if (!placing_has_work(prober, residence, session, maps))
		return;
	g_autoptr(Hold) hold = hooks_hold(session, residence->pid, HOLD_RUNNERS);

	if (age == CODE_FRESH && hold_gather(hold, NULL))
		for (uint32_t i = 0; i < hold->threads->len; i++)
			if (held_at(hold, i)->pc - residence->runtime.start >= residence->runtime.size)
				hold_let_run(hold, held_at(hold, i));
	placing_plan_all(prober, maps);
	if (atomic_exchange(&residence->ledger->board->gave_up, 0) & HOOK_LOAD)
		age = CODE_MISSED;
	hold->reach = age == CODE_FRESH ? HOLD_RUNNERS : HOLD_ALL;
	if (placing_has_work(prober, residence, session, maps) && hold_gather(hold, NULL))
		place_all(prober, residence, hold, maps, age);
}
