#include "probe/prober.h"

#include <signal.h>

#include "os/clock.h"
#include "os/procfs.h"
#include "probe/policy.h"
#include "probe/residence.h"
#include "probe/tally.h"

/* A request is noticed this soon; or, since one seldom comes alone, sooner after another. */
#define POLL_PERIOD (3 * MILLISECOND)
#define EAGER_POLL_PERIOD (100 * MICROSECOND)
#define EAGER_FOR (10 * MILLISECOND)
#define ROUND_PERIOD (100 * MILLISECOND)

enum { FEW_CELLS = 1 << 14, LOADS_AT_START = 2 };

struct Prober {
	ProberOptions options;
	TracerHooks hooks;
	Planner *planner;
	BoardSettings settings;
	GHashTable *residences; /* by pid */
	Readings *readings;
	GError *error;

	pid_t launched; /* until it has the modules that it starts with; else 0 */
	int loads;      /* of those, how many its loader has told of */
	bool has_begun; /* with some program */
	bool is_resuming;
	int64_t eager_until_ns, next_round_ns;
};

static Residence *residence_of(const Prober *prober, pid_t pid)
{
	return g_hash_table_lookup(prober->residences, GINT_TO_POINTER(pid));
}

static GList *all_residences(const Prober *prober)
{
	return g_hash_table_get_values(prober->residences);
}

G_GNUC_PRINTF(2, 3) static void note(Prober *prober, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	g_ptr_array_add(prober->readings->notes, g_strdup_vprintf(format, args));
	va_end(args);
}

static void keep_listening(void *data)
{
	GHashTableIter iterator;
	void *residence;

	g_hash_table_iter_init(&iterator, ((Prober *)data)->residences);
	while (g_hash_table_iter_next(&iterator, NULL, &residence))
		ledger_listen(((const Residence *)residence)->ledger);
}

static void collect_all(Prober *prober)
{
	g_autoptr(GList) residences = all_residences(prober);
	g_autoptr(GHashTable) done = g_hash_table_new(NULL, NULL);

	for (const GList *link = residences; link; link = link->next) {
		Ledger *ledger = ((Residence *)link->data)->ledger;
		if (!g_hash_table_add(done, ledger))
			continue;
		ledger_collect(ledger, prober->settings.gate == GATE_OPEN);
		if (ledger->heap)
			heap_reader_collect(ledger->heap, prober->readings);
	}
}

static void tell_heap(Prober *prober, HeapKind kind, pid_t pid)
{
	g_array_append_vals(prober->readings->heap_events,
	                    &(HeapEvent){ .pid = pid, .kind = (uint16_t)kind }, 1);
}

static bool shares_ledger(const Prober *prober, const Residence *residence)
{
	g_autoptr(GList) residences = all_residences(prober);

	for (const GList *link = residences; link; link = link->next)
		if (link->data != residence && ((Residence *)link->data)->ledger == residence->ledger)
			return true;
	return false;
}

/* Records need their thread and its mappings, so they are taken before those go. */
static void depart(void *context, Session *session, pid_t pid, uint64_t thread_pointer,
                   bool is_last)
{
	Prober *prober = context;
	const Residence *residence = residence_of(prober, pid);
	HeapReader *heap = residence ? residence->ledger->heap : NULL;
	if (!heap)
		return;

	while (hooks_is_swamped(session)) {
		keep_listening(prober);
		g_usleep(POLL_PERIOD / MICROSECOND);
	}
	heap_reader_drain(heap, session,
	                  is_last && !shares_ledger(prober, residence) ? DRAIN_LAST : DRAIN_ALL,
	                  prober->readings);
	heap_reader_forget_bounds(heap, pid, thread_pointer);
	if (is_last)
		tell_heap(prober, HEAP_ENDED, pid);
}

static void forget(Prober *prober, Session *session, pid_t pid)
{
	const Residence *residence = residence_of(prober, pid);

	if (residence && prober->settings.gate == GATE_OPEN) {
		ledger_take_spans(residence->ledger, session, prober->readings);
		ledger_collect(residence->ledger, true);
	}
	if (residence && residence->ledger->heap) {
		heap_reader_drain(residence->ledger->heap, session, DRAIN_ALL, prober->readings);
		heap_reader_collect(residence->ledger->heap, prober->readings);
	}
	g_hash_table_remove(prober->residences, GINT_TO_POINTER(pid));
}

/* A launched program is ended only before any code of its own has run. */
static void fail(Prober *prober, Session *session, GError *error)
{
	g_propagate_error(prober->error ? NULL : &prober->error, error);
	if (prober->launched)
		kill(prober->launched, SIGKILL);
	prober->launched = 0;
	hooks_end_tracing(session);
}

/* Makes the plans of all modules. Returns whether one of them may bring new code. */
static bool plan_all(Prober *prober, const Maps *maps)
{
	bool gets_code = prober->options.children;

	/* The C library comes last: its internal functions are chosen only if nothing else matches. */
	for (int is_last = 0; is_last < 2; is_last++) {
		for (uint32_t i = 0; maps && i < maps->code->len; i++) {
			Module *module = g_array_index(maps->code, CodeMapping, i).module;
			if (planner_takes(module) && plan_is_c_library(module) == is_last)
				gets_code |=
				    planner_get(prober->planner, module, keep_listening, prober)->gets_code;
		}
	}
	return gets_code;
}

static bool lacks_probes(const Prober *prober, const Residence *residence,
                         const CodeMapping *mapping, pid_t tid)
{
	const Plan *plan = planner_find(prober->planner, mapping->module);

	return planner_takes(mapping->module) &&
	       (!plan || (plan->units->len > 0 && !residence_has(residence, plan, mapping->bias, tid)));
}

static bool has_work(const Prober *prober, const Residence *residence, const Session *session,
                     const Maps *maps)
{
	for (uint32_t i = 0; maps && i < maps->code->len; i++)
		if (lacks_probes(prober, residence, &g_array_index(maps->code, CodeMapping, i),
		                 hooks_any_thread(session, residence->pid)))
			return true;
	return false;
}

typedef enum { CODE_FRESH, CODE_RUNNING, CODE_MISSED } CodeAge;

static void place_all(Prober *prober, Residence *residence, Hold *hold, const Maps *maps,
                      CodeAge age)
{
	for (uint32_t i = 0; maps && i < maps->code->len && hold_caller(hold); i++) {
		const CodeMapping *mapping = &g_array_index(maps->code, CodeMapping, i);
		Plan *plan = planner_find(prober->planner, mapping->module);
		g_autoptr(GError) error = NULL;

		if (!plan || !lacks_probes(prober, residence, mapping, hold_caller(hold)->tid))
			continue;
		keep_listening(prober);
		bool placed =
		    residence_place(residence, hold, plan, mapping->bias, age == CODE_FRESH, &error);
		if (!placed && hooks_has_process(hooks_session(hold), hold->pid))
			note(prober, "%s has no probes: %s.", mapping->module->path, error->message);
		tally_placement(plan, error ? error->message : NULL, age == CODE_MISSED,
		                prober->is_resuming);
	}
	keep_listening(prober);
}

static bool settle(Prober *prober, Hold *hold, CodeAge age, GError **error)
{
	Residence *residence =
	    hold_gather(hold, error) ? residence_install(hold, &prober->settings, error) : NULL;
	if (!residence) {
		g_prefix_error(error, "cannot put probes into process %d: ", hold->pid);
		return false;
	}
	g_autoptr(Maps) maps = hooks_maps(hooks_session(hold), hold->pid, false);

	g_hash_table_insert(prober->residences, GINT_TO_POINTER(hold->pid), residence);
	if (residence->is_alone)
		hooks_watch_for_thread(hooks_session(hold), hold->pid);
	plan_all(prober, maps);
	place_all(prober, residence, hold, maps, age);
	prober->eager_until_ns = clock_now() + EAGER_FOR;
	return true;
}

static bool review(Prober *prober, const Maps *maps, bool is_attach, GError **error)
{
	bool gets_code = plan_all(prober, maps);

	return prober->options.review(prober->options.context, gets_code, is_attach, error) &&
	       tally_check_plans(planner_plans(prober->planner), error) &&
	       (!prober->options.heap.is_on ||
	        tally_check_allocators(planner_plans(prober->planner), error));
}

static void review_launch(Prober *prober, Session *session)
{
	g_autoptr(Maps) maps = hooks_maps(session, prober->launched, false);
	GError *error = NULL;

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
	if (!prober->has_begun &&
	    !policy_check_process(tid, residence_size(&prober->settings), error)) {
		g_prefix_error(error, "cannot put probes into process %d: ", pid);
		return false;
	}
	plan_all(prober, maps);
	return prober->has_begun || review(prober, maps, true, error);
}

static bool begin_with(Prober *prober, Session *session, pid_t pid, GError **error)
{
	g_autoptr(Maps) maps = hooks_maps(session, pid, true);
	g_autoptr(GError) failure = NULL;

	plan_all(prober, maps);
	g_autoptr(Hold) hold = hooks_hold(session, pid, HOLD_ALL);
	if (settle(prober, hold, CODE_RUNNING, &failure) || failure->code == G_FILE_ERROR_NOENT)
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

	prober->is_resuming = prober->has_begun || prober->options.comes_late;
	if (!is_first && prober->options.heap.tracks_frees) {
		tell_heap(prober, HEAP_UNWATCHED, 0);
		note(prober,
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
		note(prober, "Some calls are not counted; %s.", failure->message);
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

	forget(prober, hooks_session(hold), hold->pid);
	prober->launched = prober->has_begun ? 0 : hold->pid;
	prober->has_begun = true;
	if (settle(prober, hold, CODE_FRESH, &error)) {
		if (prober->launched && !has_load_hook(residence_of(prober, hold->pid)))
			review_launch(prober, hooks_session(hold));
	} else if (error->code != G_FILE_ERROR_NOENT && prober->launched) {
		fail(prober, hooks_session(hold), g_steal_pointer(&error));
	} else if (error->code != G_FILE_ERROR_NOENT) {
		note(prober, "A program's calls are not counted; %s.", error->message);
	}
	if (!prober_is_waiting(prober))
		hooks_start_sampling(hooks_session(hold));
}

/* Its parent may have exited, or not be the process that forked it. */
static void arrive_by_fork(Prober *prober, Hold *hold, Arrival how)
{
	forget(prober, hooks_session(hold), hold->pid);
	g_autoptr(GList) residences = all_residences(prober);
	ThreadStat stat = { 0 };
	bool gathered = hold_gather(hold, NULL) && procfs_stat_of(hold->pid, hold->pid, &stat);
	const Residence *parent = residence_of(prober, stat.parent);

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
	Residence *residence = residence_of(context, pid);

	if (how == ARRIVAL_EXEC)
		arrive_by_exec(context, hold);
	else if (how != ARRIVAL_THREAD)
		arrive_by_fork(context, hold, how);
	else if (residence && hold_gather(hold, NULL))
		residence_admit_threads(residence, hold);
}

/* Only the thread that waits for us stays held while the new modules are read. */
static void catch_up(Prober *prober, Session *session, Residence *residence, CodeAge age)
{
	g_autoptr(Maps) maps = hooks_maps(session, residence->pid, true);
	if (!has_work(prober, residence, session, maps))
		return;
	g_autoptr(Hold) hold = hooks_hold(session, residence->pid, HOLD_RUNNERS);

	if (age == CODE_FRESH && hold_gather(hold, NULL))
		for (uint32_t i = 0; i < hold->threads->len; i++)
			if (held_at(hold, i)->pc - residence->runtime.start >= residence->runtime.size)
				hold_let_run(hold, held_at(hold, i));
	plan_all(prober, maps);
	if (atomic_exchange(&residence->ledger->board->gave_up, 0))
		age = CODE_MISSED;
	hold->reach = age == CODE_FRESH ? HOLD_RUNNERS : HOLD_ALL;
	if (has_work(prober, residence, session, maps) && hold_gather(hold, NULL))
		place_all(prober, residence, hold, maps, age);
}

static void pass_gate(Prober *prober, Session *session, Gate gate)
{
	g_autoptr(GList) residences = all_residences(prober);

	collect_all(prober);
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

	if (ledger->heap && requests & REQUEST_BOUNDS)
		heap_reader_give_bounds(ledger->heap, session);
	if (ledger->heap && requests & HOOK_LOAD) /* a library may be about to go */
		heap_reader_drain(ledger->heap, session, DRAIN_ALL, prober->readings);
	for (const GList *link = residences; link && requests & HOOK_LOAD; link = link->next)
		if (((Residence *)link->data)->ledger == ledger)
			catch_up(prober, session, link->data, CODE_FRESH);
	if (requests & HOOK_LOAD && prober->launched && ++prober->loads == LOADS_AT_START)
		review_launch(prober, session);
	if (requests & HOOK_START && prober->settings.gate == GATE_SHUT)
		pass_gate(prober, session, GATE_OPEN);
	else if (requests & HOOK_STOP && prober->settings.gate == GATE_OPEN)
		pass_gate(prober, session, GATE_PASSED);
	ledger->board->answered = ticket;
	prober->eager_until_ns = clock_now() + EAGER_FOR;
}

/* Forgets processes that have ended, and finds modules that came unannounced. */
static void make_round(Prober *prober, Session *session)
{
	g_autoptr(GList) residences = all_residences(prober);

	for (const GList *link = residences; link; link = link->next) {
		Residence *residence = link->data;
		g_autoptr(Maps) maps = hooks_maps(session, residence->pid, false);

		if (!hooks_has_process(session, residence->pid))
			forget(prober, session, residence->pid);
		else if (!has_load_hook(residence) && has_work(prober, residence, session, maps))
			catch_up(prober, session, residence, CODE_MISSED);
	}
}

static int64_t service(void *context, Session *session, int64_t now_ns)
{
	Prober *prober = context;
	g_autoptr(GList) residences = all_residences(prober);

	for (const GList *link = residences; link; link = link->next) {
		Ledger *ledger = ((Residence *)link->data)->ledger;

		ledger_listen(ledger);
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

	if (!(hold_gather(hold, &error) && residence_evict(hold, &emptied)) &&
	    hooks_has_process(session, pid) && !(error && error->code == G_FILE_ERROR_NOENT))
		note(prober,
		     "Some probes could not be taken out of process %d. They do no harm, and the next "
		     "recording with probes takes them out.",
		     pid);
}

static void finish(void *context, Session *session)
{
	Prober *prober = context;
	g_autoptr(GList) residences = all_residences(prober);

	for (const GList *link = residences; link; link = link->next)
		ledger_hang_up(((Residence *)link->data)->ledger);
	for (const GList *link = residences; link; link = link->next)
		leave(prober, session, ((Residence *)link->data)->pid);
	for (const GList *link = residences; link; link = link->next)
		forget(prober, session, ((Residence *)link->data)->pid);
}

Prober *prober_new(const ProberOptions *options)
{
	Prober *prober = g_new0(Prober, 1);

	prober->options = *options;
	prober->hooks = (TracerHooks){ prober, prepare, begin, arrive, depart, service, finish };
	prober->planner = planner_new(options->symbols, &prober->options.chooser);
	prober->settings =
	    (BoardSettings){ options->is_broad ? CELLS_MAX : FEW_CELLS,
		                 calibration_measure(options->tasks & TASK_TIME), options->slow_ns,
		                 options->tasks & TASK_START ? GATE_SHUT : GATE_OPEN, options->heap };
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
		collect_all(prober);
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

bool prober_is_waiting(const Prober *prober)
{
	return prober->settings.gate == GATE_SHUT;
}

Planner *prober_planner(const Prober *prober)
{
	return prober->planner;
}
