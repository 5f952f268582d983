#include "probe/prober.h"

#include <signal.h>

#include "arch/stubs.h"
#include "module/memory.h"
#include "os/procfs.h"
#include "probe/collecting.h"
#include "probe/eviction.h"
#include "probe/growth.h"
#include "probe/placing.h"
#include "probe/policy.h"
#include "probe/tally.h"

#define ROUND_PERIOD (100 * MILLISECOND)

enum { LOADS_AT_START = 2 };

/* A launched program is ended only before any code of its own has run. */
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
	bool gets_code = placing_plan_all(prober, maps);

	return prober->options.review(prober->options.context, gets_code, is_attach, error) &&
	       tally_check_plans(planner_plans(prober->planner), error) &&
	       (!prober->options.heap.is_on ||
	        tally_check_allocators(planner_plans(prober->planner), error));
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
	if (!prober->has_begun && !policy_check_process(tid, residence_size(), error)) {
		g_prefix_error(error, "cannot put probes into process %d: ", pid);
		return false;
	}
	placing_plan_all(prober, maps);
	return prober->has_begun || review(prober, maps, true, error);
}

static bool begin_with(Prober *prober, Session *session, pid_t pid, GError **error)
{
	g_autoptr(Maps) maps = hooks_maps(session, pid, true);
	g_autoptr(GError) failure = NULL;

	placing_plan_all(prober, maps);
	g_autoptr(Hold) hold = hooks_hold(session, pid, HOLD_ALL);
	if (placing_install(prober, hold, CODE_RUNNING, &failure) ||
	    failure->code == G_FILE_ERROR_NOENT)
		return true;
	g_propagate_error(error, g_steal_pointer(&failure));
	return false;
}

/* Only the target's first refusal ends the recording. */
static bool begin(void *context, Session *session, pid_t target, GError **error)
{
	Prober *prober = context;
	g_autoptr(GArray) pids = hooks_processes(session);
	const GPtrArray *plans = planner_plans(prober->planner);
	bool is_first = !prober->has_begun;

	prober->session = session;
	prober->is_resuming = prober->has_begun || prober->options.comes_late;
	if (!is_first && prober->options.heap.tracks_frees) {
		collecting_tell_heap(prober, HEAP_UNWATCHED, 0);
		prober_note(
		    prober,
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
		prober_note(prober, "Some calls are not counted; %s.", failure->message);
		for (uint32_t k = 0; k < plans->len; k++)
			tally_placement(plans->pdata[k], failure->message, true, false);
	}
	prober->is_resuming = false;
	if (!prober_is_waiting(prober))
		hooks_start_sampling(session);
	return true;
}

static bool has_load_hook(const Residence *residence)
{
	for (uint32_t i = 0; i < residence->placed->len; i++) {
		const Plan *plan = g_array_index(residence->placed, Placed, i).plan;
		if (plan->has_load_hook && plan->module->elf->type == ET_DYN)
			return true;
	}
	return false;
}

static void arrive_by_exec(Prober *prober, Hold *hold)
{
	g_autoptr(GError) error = NULL;

	collecting_forget(prober, hooks_session(hold), hold->pid);
	prober->launched = prober->has_begun ? 0 : hold->pid;
	prober->has_begun = true;
	if (placing_install(prober, hold, CODE_FRESH, &error)) {
		if (prober->launched && !has_load_hook(prober_residence(prober, hold->pid)))
			review_launch(prober, hooks_session(hold));
	} else if (error->code != G_FILE_ERROR_NOENT && prober->launched) {
		fail(prober, hooks_session(hold), g_steal_pointer(&error));
	} else if (error->code != G_FILE_ERROR_NOENT) {
		g_free(prober->refusal);
		prober->refusal = g_strdup(error->message);
		prober_note(prober, "A program's calls are not counted; %s.", error->message);
	}
	hooks_resume_sampling(hooks_session(hold));
	if (!prober_is_waiting(prober))
		hooks_start_sampling(hooks_session(hold));
}

/* Its parent may have exited, or not be the process that forked it. */
static void arrive_by_fork(Prober *prober, Hold *hold, Arrival how)
{
	collecting_forget(prober, hooks_session(hold), hold->pid);
	g_autoptr(GList) residences = prober_residences(prober);
	ThreadStat stat = { 0 };
	bool gathered = hold_gather(hold, NULL) && procfs_stat_of(hold->pid, hold->pid, &stat);
	const Residence *parent = prober_residence(prober, stat.parent);

	if (parent && !residence_is_copied(parent, hold))
		parent = NULL;
	for (const GList *link = residences; link && gathered && !parent; link = link->next)
		parent = residence_is_copied(link->data, hold) ? link->data : NULL;
	Residence *residence = parent && how == ARRIVAL_CHILD ? residence_inherit(parent, hold) : NULL;
	if (residence)
		g_hash_table_insert(prober->residences, GINT_TO_POINTER(hold->pid), residence);
	if (how != ARRIVAL_STRANGER)
		return;
	if (parent)
		residence_clean_child(parent, hold);
	hold_dismiss(hold);
}

static void arrive(void *context, Session *session, pid_t pid, Arrival how)
{
	g_autoptr(Hold) hold = hooks_hold(session, pid, HOLD_ALL);
	Residence *residence = prober_residence(context, pid);

	((Prober *)context)->session = session;
	if (how == ARRIVAL_EXEC)
		arrive_by_exec(context, hold);
	else if (how != ARRIVAL_THREAD)
		arrive_by_fork(context, hold, how);
	else if (residence && hold_gather(hold, NULL))
		residence_admit_threads(residence, hold);
}

static void pass_gate(Prober *prober, Session *session, Gate gate)
{
	g_autoptr(GList) residences = prober_residences(prober);

	collecting_read_all(prober);
	prober->settings.gate = gate;
	for (const GList *link = residences; link; link = link->next)
		((Residence *)link->data)->ledger->board->gate = gate;
	if (gate == GATE_OPEN)
		hooks_start_sampling(session);
	else
		hooks_end_tracing(session);
}

static void answer(Prober *prober, Session *session, Ledger *ledger, const GList *residences)
{
	uint64_t ticket = ledger->board->asked;
	uint64_t requests = atomic_exchange(&ledger->board->requests, 0);

	for (const GList *link = residences; link && requests & REQUEST_VIEW; link = link->next)
		if (((Residence *)link->data)->ledger == ledger)
			growth_answer(link->data, session, &prober->settings);
	if (requests & REQUEST_RING)
		ledger_serve_rings(ledger);
	if (ledger->heap && requests & REQUEST_BOUNDS)
		heap_reader_give_bounds(ledger->heap, session);
	if (ledger->heap && requests & HOOK_LOAD) /* a library may be about to go */
		heap_reader_drain(ledger->heap, session, DRAIN_ALL, prober->readings);
	for (const GList *link = residences; link && requests & HOOK_LOAD; link = link->next)
		if (((Residence *)link->data)->ledger == ledger)
			placing_catch_up(prober, session, link->data, CODE_FRESH);
	if (requests & HOOK_LOAD && prober->launched && ++prober->loads == LOADS_AT_START)
		review_launch(prober, session);
	if (requests & HOOK_START && prober->settings.gate == GATE_SHUT)
		pass_gate(prober, session, GATE_OPEN);
	else if (requests & HOOK_STOP && prober->settings.gate == GATE_OPEN)
		pass_gate(prober, session, GATE_PASSED);
	hooks_resume_sampling(session); /* first, so that the thread begins no call in the gap */
	ledger->board->answered = ticket;
	prober->eager_until_ns = clock_now() + EAGER_FOR;
}

/* Forgets processes that have ended, and finds modules that came unannounced. */
static void make_round(Prober *prober, Session *session)
{
	g_autoptr(GList) residences = prober_residences(prober);

	for (const GList *link = residences; link; link = link->next) {
		Residence *residence = link->data;
		g_autoptr(Maps) maps = hooks_maps(session, residence->pid, false);

		if (!hooks_has_process(session, residence->pid))
			collecting_forget(prober, session, residence->pid);
		else if (!has_load_hook(residence) && placing_has_work(prober, residence, session, maps))
			placing_catch_up(prober, session, residence, CODE_MISSED);
	}
}

static int64_t service(void *context, Session *session, int64_t now_ns)
{
	Prober *prober = context;
	g_autoptr(GList) residences = prober_residences(prober);

	for (const GList *link = residences; link; link = link->next) {
		Ledger *ledger = ((Residence *)link->data)->ledger;

		ledger_listen(ledger);
		growth_resume(link->data, session);
		if (prober->settings.gate == GATE_OPEN)
			ledger_take_spans(ledger, session, prober->readings);
		if (ledger->heap && heap_reader_drain(ledger->heap, session, DRAIN_SOME, prober->readings))
			prober->eager_until_ns = MAX(prober->eager_until_ns, now_ns + POLL_PERIOD);
		if (ledger->board->asked != ledger->board->answered)
			answer(prober, session, ledger, residences);
	}
	if (now_ns >= prober->next_round_ns) {
		make_round(prober, session);
		prober->next_round_ns = now_ns + ROUND_PERIOD;
	}
	return clock_now() + (now_ns < prober->eager_until_ns ? EAGER_POLL_PERIOD : POLL_PERIOD);
}

static void leave(Prober *prober, Session *session, pid_t pid)
{
	g_autoptr(Hold) hold = hooks_hold(session, pid, HOLD_GENTLY);
	g_autoptr(GError) error = NULL;
	bool emptied = false;

	if (!(hold_gather(hold, &error) && eviction_run(hold, &emptied)) &&
	    hooks_has_process(session, pid) && !(error && error->code == G_FILE_ERROR_NOENT))
		prober_note(
		    prober,
		    "Some probes could not be taken out of process %d. They do no harm, and the next "
		    "recording with probes takes them out.",
		    pid);
}

static void finish(void *context, Session *session)
{
	Prober *prober = context;
	g_autoptr(GList) residences = prober_residences(prober);

	prober->session = NULL;
	for (const GList *link = residences; link; link = link->next)
		ledger_hang_up(((Residence *)link->data)->ledger);
	for (const GList *link = residences; link; link = link->next)
		leave(prober, session, ((Residence *)link->data)->pid);
	for (const GList *link = residences; link; link = link->next)
		collecting_forget(prober, session, ((Residence *)link->data)->pid);
	prober->is_in_gap = false;
}

static size_t own_fault(void *context, pid_t pid, pid_t tid, uint64_t pc)
{
	const Residence *residence = prober_residence(context, pid);
	uint8_t bytes[SKIPPABLE_BYTES];

	return residence && pc - residence->runtime.start < residence->runtime.size &&
	               memory_read_all(tid, pc, bytes, sizeof bytes)
	           ? stub_skippable_size(bytes)
	           : 0;
}

Prober *prober_new(const ProberOptions *options)
{
	Prober *prober = g_new0(Prober, 1);

	prober->options = *options;
	prober->hooks = (TracerHooks){ prober, prepare,           begin,
		                           arrive, collecting_depart, service,
		                           finish, own_fault,         collecting_mark_gap };
	prober->settings =
	    (BoardSettings){ &prober->lifeline,   calibration_measure(options->tasks & TASK_TIME),
		                 options->slow_ns,    options->tasks & TASK_START ? GATE_SHUT : GATE_OPEN,
		                 options->heap,       options->tasks & (TASK_TIME | TASK_FRAME),
		                 options->needs_room, options->is_broad };
	prober->options.chooser.reads_clock = prober->settings.keeps_times || options->heap.is_on;
	prober->planner = planner_new(options->symbols, &prober->options.chooser);
	prober->residences = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)residence_free);
	prober->readings = readings_new();
	return prober;
}

void prober_free(Prober *prober)
{
	if (!prober)
		return;
	g_hash_table_unref(prober->residences);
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
		tally_take_news(planner_plans(prober->planner), readings);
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
	return prober->settings.gate == GATE_SHUT;
}

Planner *prober_planner(const Prober *prober)
{
	return prober->planner;
}
