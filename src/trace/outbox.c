#include "trace/outbox.h"

#include "trace/monitor.h"

#define BATCH_PERIOD (20 * MILLISECOND)
#define CODE_SETTLES_AFTER (500 * MILLISECOND)

enum {
	BATCH_MAX_BYTES = 8 << 20,
	/* Reading mappings may take one part in this many of our time. */
	MAPS_SHARE_SETTLED = 50,
	MAPS_SHARE_CHANGING = 6,
	OVERDUE_INTERVALS = 2,
};

static void add(Session *session, const Tracee *tracee, Capture capture)
{
	capture.thread = g_atomic_rc_box_acquire(tracee->thread);
	session->batch->bytes += sizeof capture + (capture.snapshot ? capture.snapshot->stack_size : 0);
	g_array_append_val(session->batch->captures, capture);
}

static void add_name(Session *session, Tracee *tracee)
{
	Process *process = tracee->process;

	process_identify(process, tracee->tid);
	tracee->named = true;
	add(session, tracee,
	    (Capture){
	        .kind = CAPTURE_NAME,
	        .name = g_strdup(tracee->stat.name),
	        .process_name = g_strdup(process->name),
	        .command = g_strdup(process->command),
	        .start_ticks = tracee->stat.start_ticks,
	        .process_start_ticks = process->start_ticks,
	    });
}

void outbox_add_sample(Session *session, Tracee *tracee, Capture sample, Mark until)
{
	const Schedule *schedule = &session->schedule;

	if (!tracee->named)
		add_name(session, tracee);
	sample.time_ns = schedule->origin_ns + tracee->reported.slots * schedule->interval_ns;
	sample.wall_ns += MAX(until.slots - tracee->reported.slots, 0) * schedule->interval_ns;
	sample.cpu_ns = tracee_take_cpu(tracee, tracee->stats.cpu_ns);
	sample.turns = tracee->sampled ? MAX(tracee->stats.arrivals - tracee->reported_arrivals, 0) : 0;
	tracee->reported_arrivals = tracee->stats.arrivals;
	add(session, tracee, sample);
	tracee->reported = until;
	tracee->sampled = true;
}

void outbox_add_past_stack(Session *session, Tracee *tracee, Capture stack)
{
	if (tracee->stat_ns == 0)
		tracee_refresh(session, tracee, 0);
	if (!tracee->named)
		add_name(session, tracee);
	stack.kind = CAPTURE_STACK;
	stack.snapshot->maps = (MapsSpan){ maps_ref(tracee->process->maps), NULL };
	add(session, tracee, stack);
}

uint32_t outbox_add_stack(Session *session, Tracee *tracee, Capture stack)
{
	if (!maps_find_code(tracee->process->maps, stack.snapshot->registers.value[REGISTER_PC]))
		outbox_refresh_maps(session, tracee);
	outbox_add_past_stack(session, tracee, stack);
	return session->batch->captures->len - 1;
}

void outbox_add_sleep(Session *session, Tracee *tracee)
{
	int64_t ticks = tracee->seen.ticks - tracee->reported.ticks;
	if (!tracee->asleep || tracee->requested || ticks <= 0)
		return;
	Capture sample = {
		.kind = CAPTURE_BLOCKED,
		.count = (uint32_t)ticks,
		.call = tracee->call,
		.object = g_strdup(tracee->object),
		.futex_use = tracee->futex_use,
		.holds = tracee->holds,
	};

	outbox_add_sample(session, tracee, sample, tracee->seen);
}

void outbox_add_end(Session *session, Tracee *tracee, CaptureKind how)
{
	SchedStats stats = tracee->stats;
	if (!session->sampling)
		return;

	if (tracee->queue && tracee->queue != &session->awake)
		tracee->seen = session->schedule.now;
	outbox_add_sleep(session, tracee);
	procfs_sched_stats(&tracee->files, &stats); /* a zombie still has them */
	if (tracee->stat_ns == 0 && session->options->wants_thread)
		tracee_refresh(session, tracee, 0);
	int64_t cpu_ns =
	    tracee->wanted || tracee->stat_ns == 0 ? tracee_take_cpu(tracee, stats.cpu_ns) : 0;
	add(session, tracee, (Capture){ .kind = how, .cpu_ns = cpu_ns });
}

/* Cuts a chain at the first frame whose module has meanwhile given its place to another. */
static void check_chain(CallChain *chain, const MapsSpan *span)
{
	const GArray *code = span->before->code;

	for (guint i = 0; i < code->len; i++) {
		const CodeMapping *mapping = &g_array_index(code, CodeMapping, i);
		for (guint depth = 0; depth < chain->frames->len; depth++) {
			const CodeAddress *frame = &g_array_index(chain->frames, CodeAddress, depth);
			uint64_t address = frame->address + mapping->bias;
			if (frame->module == mapping->module && address >= mapping->start &&
			    address < mapping->end && !maps_span_find(span, address)) {
				g_array_set_size(chain->frames, depth);
				chain->end = CHAIN_BROKEN;
			}
		}
	}
}

static MapsSpan *maps_of(Capture *capture)
{
	return capture->snapshot ? &capture->snapshot->maps : &capture->chain_maps;
}

static void close_span(CaptureBatch *batch, const MapsSpan *span)
{
	for (guint i = 0; i < batch->captures->len; i++) {
		Capture *capture = &g_array_index(batch->captures, Capture, i);
		MapsSpan *used = maps_of(capture);
		if (used->before != span->before)
			continue;
		used->after = maps_ref(span->after);
		if (capture->chain)
			check_chain(capture->chain, span);
	}
}

void outbox_read_maps(Session *session, Process *process)
{
	int64_t began = clock_read(CLOCK_THREAD_CPUTIME_ID);
	Maps *maps = NULL;

	for (const GList *link = process->tracees.head; link && !maps; link = link->next) {
		const Tracee *tracee = link->data;
		maps = maps_read(session->options->modules, tracee->tid, process->maps);
	}
	if (!maps)
		return;
	if (process->maps && !maps_same_code(process->maps, maps)) {
		monitor_drain_process(session, process); /* what waits there is of this span too */
		close_span(session->batch, &(MapsSpan){ process->maps, maps });
		session->code_changed_ns = clock_now();
	}
	maps_unref(process->maps);
	process->maps = maps;
	session->maps_cost_ns += clock_read(CLOCK_THREAD_CPUTIME_ID) - began;
}

static bool code_is_changing(const Session *session, int64_t now_ns)
{
	return now_ns - session->code_changed_ns < CODE_SETTLES_AFTER;
}

bool outbox_maps_are_overdue(const Session *session)
{
	int64_t now_ns = clock_now();

	return code_is_changing(session, now_ns) &&
	       now_ns - session->batch_due_ns > session->schedule.interval_ns * OVERDUE_INTERVALS;
}

bool outbox_refresh_maps(Session *session, const Tracee *tracee)
{
	int64_t cost_before = session->maps_cost_ns;
	bool first = !tracee->process->maps;

	if (!first && clock_now() < session->hurry_allowed_ns)
		return false;
	process_identify(tracee->process, tracee->tid);
	outbox_read_maps(session, tracee->process);
	if (!first)
		session->hurry_allowed_ns = clock_now() + session->maps_cost_ns - cost_before;
	session->maps_cost_ns = cost_before;
	return true;
}

static void read_sampled_maps(Session *session)
{
	const GArray *captures = session->batch->captures;

	for (guint i = 0; i < captures->len; i++) {
		Capture *capture = &g_array_index(captures, Capture, i);
		const Maps *used = maps_of(capture)->before;
		Process *process = session_find_process(session, capture->thread->pid);
		if (used && process && process->maps == used)
			outbox_read_maps(session, process);
	}
}

static void deliver(Session *session, int64_t now_ns)
{
	CaptureBatch *batch = session->batch;
	const Schedule *schedule = &session->schedule;

	batch->end_ns = now_ns;
	if (!batch->note)
		batch->note = module_set_shortage(session->options->modules);
	if (session->sampling) {
		/* Slots left out lie ahead; they count once they are past. */
		int64_t throttled = MIN(schedule->throttled, schedule->missed);
		batch->counters.duration_ns = now_ns - session->counted_until_ns;
		batch->counters.missed_ticks = schedule->missed - session->counted_missed;
		batch->counters.throttled_ticks = throttled - session->counted_throttled;
		session->counted_until_ns = now_ns;
		session->counted_missed = schedule->missed;
		session->counted_throttled = throttled;
	}
	session->batch = capture_batch_new();
	session->options->deliver(session->options->context, batch);
}

static void add_all_sleeps(Session *session)
{
	GQueue *queues[] = { &session->awake, &session->dozing, &session->dormant };

	for (size_t i = 0; i < G_N_ELEMENTS(queues); i++)
		for (const GList *link = queues[i]->head; link; link = link->next)
			outbox_add_sleep(session, link->data);
}

int64_t outbox_service(Session *session, int64_t now_ns)
{
	CaptureBatch *batch = session->batch;

	if (now_ns >= session->checkpoint_due_ns) {
		int64_t period = session->options->checkpoint_ns, origin_ns = session->schedule.origin_ns;
		session->checkpoint_due_ns = origin_ns + ((now_ns - origin_ns) / period + 1) * period;
		add_all_sleeps(session);
		batch->complete = true;
	}
	if (batch->complete || batch->bytes > BATCH_MAX_BYTES ||
	    (batch->captures->len > 0 && now_ns >= session->batch_due_ns)) {
		int64_t last_cost_ns = session->maps_cost_ns;
		session->maps_cost_ns = 0;
		read_sampled_maps(session);
		deliver(session, now_ns);
		/* While libraries come and go, keep the spans short. One dear reading, such as the first
		 * of a module, must not open a gap in which a library can come and go unseen. */
		session->batch_due_ns =
		    now_ns + (code_is_changing(session, now_ns)
		                  ? MIN(session->maps_cost_ns, last_cost_ns) * MAPS_SHARE_CHANGING
		                  : MAX(BATCH_PERIOD, session->maps_cost_ns * MAPS_SHARE_SETTLED));
	}
	return session->checkpoint_due_ns;
}

void outbox_finish(Session *session, int64_t end_ns)
{
	g_autoptr(GList) tracees = g_hash_table_get_values(session->tracees);

	read_sampled_maps(session);
	for (const GList *link = tracees; link; link = link->next)
		session_remove(session, link->data, CAPTURE_RELEASE);
	if (session->sampling)
		schedule_finish(&session->schedule, end_ns);
	session->batch->complete = true;
	deliver(session, end_ns);
}
