#include "sample/sources/gc_counters.h"

#include "lang/base/gc_meter.h"
#include "sample/capture/batcher.h"
#include "sample/sources/table.h"

enum { PROCESSES_PER_TICK = 8, COLLECTORS_MOST = 4 };

typedef struct {
	Gc *gc;
	GcMeter meter;
	bool is_running; /* the meter has had its first reading */
} MeteredGc;

typedef struct {
	GList link; /* in the sampler's queue; without data unless the process has a collector */
	MeteredGc collectors[COLLECTORS_MOST];
	size_t count;
	/* A time at which it had no other collectors, so that they count from zero; 0 if unknown. */
	int64_t complete_ns;
} ProcessCollectors;

/* The processes that have collectors, the next to be read first. */
#define QUEUE(sampler) ((GQueue *)(sampler)->source_states[SOURCE_GC_COUNTERS])
#define PROCESS_STATE(process) ((ProcessCollectors *)(process)->source_states[SOURCE_GC_COUNTERS])

/* A capture needs a thread, and any of those that are recorded will do. */
static void add_row(const SampledProcess *process, ProfileCollections row)
{
	const GList *link = process->process->tracees.head;

	while (link && !thread_at(link)->wanted)
		link = link->next;
	if (!link)
		return;
	row.time_ns = MIN(row.time_ns, thread_at(link)->sampler->end_ns);
	batcher_add_event_stack(
	    thread_at(link),
	    (Capture){ CAPTURE_COLLECTIONS, .collections = g_memdup2(&row, sizeof row) });
}

static void read_collector(const SampledThread *thread, MeteredGc *metered, bool is_last)
{
	const Gc *gc = metered->gc;
	pid_t tid = thread->tracee->tid;
	uint64_t before = metered->meter.reported.collections;
	TimeWindow window = { clock_now(), 0 };
	GcReading reading;
	ProfileCollections row;

	if (!gc->operations->read(gc, tid, &reading))
		return;
	window.to_ns = clock_now();
	if (!metered->is_running)
		metered->meter = gc_meter_init(gc->operations->is_timed, &reading, window);
	metered->is_running = true;
	if (!gc_meter_add(&metered->meter, &reading, window, is_last, &row))
		return;
	uint64_t longest_ns = row.count > 1 && gc->operations->read_longest
	                          ? gc->operations->read_longest(gc, tid, before, reading.collections)
	                          : 0;

	if (longest_ns > 0)
		row.longest_least_ns = row.longest_most_ns =
		    (int64_t)MIN(longest_ns, (uint64_t)row.paused_ns);
	add_row(thread->process, row);
}

/* Reads the collectors of the thread's process. */
static void read_through(const SampledThread *thread, bool is_last)
{
	ProcessCollectors *state = PROCESS_STATE(thread->process);
	if (!thread->sampler->started || thread->sampler->gap_from_ns || thread->process->has_no_memory)
		return;

	for (size_t i = 0; i < state->count; i++)
		read_collector(thread, &state->collectors[i], is_last);
}

/* Through the newest thread, since a leader that has exited shows no memory. */
static void read_process(const SampledProcess *process, bool is_last)
{
	read_through(thread_at(process->process->tracees.tail), is_last);
}

static void read_all(const Sampler *sampler, bool is_last)
{
	for (const GList *link = QUEUE(sampler)->head; link; link = link->next)
		read_process(link->data, is_last);
}

static void add_collector(Sampler *sampler, SampledProcess *process, Gc *gc)
{
	ProcessCollectors *state = PROCESS_STATE(process);
	TimeWindow zero = { state->complete_ns, state->complete_ns };

	for (size_t i = 0; i < state->count; i++)
		if (state->collectors[i].gc->operations == gc->operations)
			return;
	if (state->count == COLLECTORS_MOST)
		return;
	state->collectors[state->count++] =
	    (MeteredGc){ gc_ref(gc), gc_meter_init(gc->operations->is_timed, &(GcReading){ 0 }, zero),
		             state->complete_ns != 0 };
	if (!state->link.data) {
		state->link.data = process;
		g_queue_push_head_link(QUEUE(sampler), &state->link);
	}
}

static void forget_collectors(Sampler *sampler, const SampledProcess *process)
{
	ProcessCollectors *state = PROCESS_STATE(process);

	if (state->link.data)
		g_queue_unlink(QUEUE(sampler), &state->link);
	for (size_t i = 0; i < state->count; i++)
		gc_unref(state->collectors[i].gc);
	*state = (ProcessCollectors){ 0 };
}

static void gc_counters_maps_read(Sampler *sampler, SampledProcess *process)
{
	ProcessCollectors *state = PROCESS_STATE(process);
	size_t known = state->count, next = 0;

	/* Until its exec, a child of vfork would show its parent's counters. */
	if (!process->is_sampled || (process->origin == ORIGIN_VFORK && !state->complete_ns))
		return;
	for (Gc *gc = NULL; (gc = runtimes_next_gc(process->runtimes, &next));)
		add_collector(sampler, process, gc);
	state->complete_ns = sampler->started ? clock_now() : state->complete_ns;
	if (state->count > known)
		read_process(process, false);
}

/* A forked child goes on from its parent's counters, at the same addresses. */
static void inherit_collectors(const SampledThread *thread)
{
	ThreadStat stat;
	pid_t pid = thread->tracee->tid;
	const SampledProcess *parent = procfs_stat_of(pid, pid, &stat) && stat.is_fork
	                                   ? sampler_find_process(thread->sampler, stat.parent)
	                                   : NULL;

	for (size_t i = 0; parent && i < PROCESS_STATE(parent)->count; i++)
		add_collector(thread->sampler, thread->process, PROCESS_STATE(parent)->collectors[i].gc);
}

static void gc_counters_begin_thread(SampledThread *thread)
{
	const SampledProcess *process = thread->process;
	if (thread->tracee->tid != process->process->pid || !thread->sampler->started)
		return;

	if (process->origin == ORIGIN_FORK && !PROCESS_STATE(process)->complete_ns &&
	    QUEUE(thread->sampler)->length > 0)
		inherit_collectors(thread);
	read_process(process, false);
}

/* The first tick would find an attached process's collectors too, but only after the start. */
static void gc_counters_prepare(Sampler *sampler)
{
	const SampledThread *thread = sampler_find_thread(sampler, sampler->set->target.pid);

	if (!sampler->started && thread && !thread->process->maps)
		batcher_refresh_maps(thread);
}

static void gc_counters_poll(Sampler *sampler)
{
	GQueue *queue = QUEUE(sampler);

	for (guint left = MIN(queue->length, PROCESSES_PER_TICK); left > 0; left--) {
		GList *link = g_queue_pop_head_link(queue);

		g_queue_push_tail_link(queue, link);
		read_process(link->data, false);
	}
}

static void gc_counters_after_exec(const SampledProcess *process, bool is_exec)
{
	if (!is_exec)
		return;
	forget_collectors(thread_at(process->process->tracees.head)->sampler, process);
	PROCESS_STATE(process)->complete_ns = clock_now();
}

static void gc_counters_before_exit(SampledThread *thread)
{
	if (thread->sampler->end_ns == NEVER)
		read_through(thread, true);
}

static void gc_counters_remove_thread(SampledThread *thread)
{
	if (thread->tracee->process->tracees.length == 1)
		forget_collectors(thread->sampler, thread->process);
}

static void gc_counters_stop(Sampler *sampler)
{
	read_all(sampler, true);
}

void gc_counters_begin_gap(Sampler *sampler)
{
	read_all(sampler, true);
}

void gc_counters_end_gap(Sampler *sampler)
{
	for (const GList *link = QUEUE(sampler)->head; link; link = link->next) {
		ProcessCollectors *state = PROCESS_STATE((const SampledProcess *)link->data);

		for (size_t i = 0; i < state->count; i++)
			state->collectors[i].is_running = false;
	}
	read_all(sampler, false);
}

const SampleSource gc_counters_source = {
	.state_bytes = { [PER_SAMPLER] = sizeof(GQueue), [PER_PROCESS] = sizeof(ProcessCollectors) },
	.prepare = gc_counters_prepare,
	.stop = gc_counters_stop,
	.poll = gc_counters_poll,
	.drain_process = gc_counters_after_exec,
	.maps_read = gc_counters_maps_read,
	.begin_thread = gc_counters_begin_thread,
	.remove_thread = gc_counters_remove_thread,
	.before_exit = gc_counters_before_exit,
};
