#include "sample/capture/batcher.h"

#include <errno.h>

#define BATCH_PERIOD (20 * MILLISECOND)
#define AHEAD_MOST (2 * MILLISECOND)
#define CODE_SETTLES_AFTER (500 * MILLISECOND)

enum {
	BATCH_MAX_BYTES = 8 << 20,
	/* Reading mappings may take one part in this many of our time. */
	MAPS_SHARE_SETTLED = 200,
	MAPS_SHARE_CHANGING = 6,
	SATURATED_PERIODS = 3,
	OVERDUE_INTERVALS = 2,
};

void batcher_warn(const Sampler *sampler, const char *text)
{
	GPtrArray *notes = sampler->batch->notes;

	if (!g_ptr_array_find(notes, text, NULL))
		g_ptr_array_add(notes, (void *)(uintptr_t)text);
}

void batcher_begin_thread(SampledThread *thread, int64_t from_ns, bool is_new)
{
	thread->reported =
	    (ReportedUsage){ { from_ns, thread->sampler->schedule.now.ticks }, .has_stats = is_new };
}

int64_t batcher_used_cpu_ns(const SampledThread *thread)
{
	const ReportedUsage *report = &thread->reported;

	return report->used_cpu_ns +
	       (report->has_stats ? thread->stats.cpu_ns - report->stats.cpu_ns : 0);
}

static void append_capture(const SampledThread *thread, Capture capture)
{
	CaptureBatch *batch = thread->sampler->batch;

	capture.thread = g_atomic_rc_box_acquire(thread->shared);
	runtime_sample_finish(capture.runtimes);
	if (capture.snapshot && !capture.runtimes)
		capture.runtimes = runtimes_capture(thread->process->runtimes, NULL);
	batch->bytes += sizeof capture;
	for (const Snapshot *copy = capture.snapshot; copy; copy = copy->next)
		batch->bytes += copy->stack_size;
	g_array_append_val(batch->captures, capture);
}

static void add_name(SampledThread *thread)
{
	const SampledProcess *process = thread->process;

	if (thread->stat_ns == 0)
		thread_refresh(thread, 0);
	if (!thread->renamed)
		return;
	thread_identify_process(thread);
	thread->renamed = false;
	append_capture(thread, (Capture){
	                           .kind = CAPTURE_NAME,
	                           .name = g_strdup(thread->stat.name),
	                           .given_name = g_strdup(thread->given_name),
	                           .process_name = g_strdup(process->name),
	                           .command = g_strdup(process->command),
	                           .start_ticks = thread->stat.start_ticks,
	                           .process_start_ticks = process->start_ticks,
	                       });
}

static TimeUsed take_usage(ReportedUsage *report, TickMark until, const SchedStats *stats)
{
	TimeUsed used = { .wall_ns = until.time_ns - report->until.time_ns };

	stats = report->has_ended ? &report->last_stats : stats;
	if (report->has_stats) {
		used.cpu_ns = MAX(stats->cpu_ns - report->stats.cpu_ns, 0);
		used.queued_ns = MAX(stats->queued_ns - report->stats.queued_ns, 0);
	}
	report->used_cpu_ns += used.cpu_ns;
	report->until = until;
	report->stats = *stats;
	report->has_stats = true;
	return used;
}

void batcher_add_observation(SampledThread *thread, Capture capture, TickMark until,
                             const SchedStats *stats)
{
	Observation *observation = &capture.observation;

	if (observation->kind != OBSERVED_USAGE) {
		add_name(thread);
		thread->reported.sampled = true;
		thread->has_run |= observation->kind == OBSERVED_RUNNING;
	}
	capture.kind = CAPTURE_OBSERVATION;
	observation->awaits_gil = capture.context.role == ROLE_GIL;
	/* A tick stands for its whole stratum, but the thread or the recording may end within that. */
	until.time_ns = MIN(until.time_ns, MIN(clock_now() + AHEAD_MOST, thread->sampler->end_ns));
	observation->timeslices = thread->reported.has_stats
	                              ? MAX(stats->timeslices - thread->reported.stats.timeslices, 0)
	                              : 0;
	observation->used = take_usage(&thread->reported, until, stats);
	observation->end_ns = observation->end_ns ? observation->end_ns : until.time_ns;
	if (observation->kind == OBSERVED_STILL_ASLEEP || observation->kind == OBSERVED_STILL_QUEUED)
		observation->span_ns = MAX(observation->used.wall_ns, 0);
	append_capture(thread, capture);
}

void batcher_add_usage(SampledThread *thread)
{
	batcher_add_observation(thread, (Capture){ 0 }, thread->sampler->schedule.now, &thread->stats);
}

void batcher_skip_usage(SampledThread *thread)
{
	take_usage(&thread->reported, thread->reported.until, &thread->stats);
}

void batcher_begin_gap(SampledThread *thread)
{
	thread_read_stats(thread);
	thread->reported.gap_stats = thread->stats;
	thread->reported.is_in_gap = true;
}

bool batcher_end_gap(SampledThread *thread, int64_t gap_ns)
{
	ReportedUsage *report = &thread->reported;
	SchedStats *counted = &report->stats;
	bool was_there = report->is_in_gap;

	report->is_in_gap = false;
	report->until.time_ns = was_there ? report->until.time_ns + gap_ns : clock_now();
	if (thread->queue && thread_read_stats(thread)) {
		counted->cpu_ns += thread->stats.cpu_ns - MAX(counted->cpu_ns, report->gap_stats.cpu_ns);
		counted->queued_ns +=
		    thread->stats.queued_ns - MAX(counted->queued_ns, report->gap_stats.queued_ns);
	}
	return was_there;
}

void batcher_end_usage(SampledThread *thread)
{
	thread->reported.has_ended = thread_read_stats(thread);
	thread->reported.last_stats = thread->stats;
}

uint32_t batcher_add_event_stack(SampledThread *thread, Capture capture)
{
	add_name(thread);
	if (capture.snapshot)
		capture.snapshot->maps = (MapsSpan){ maps_ref(thread->process->maps), NULL };
	append_capture(thread, capture);
	return thread->sampler->batch->captures->len - 1;
}

void batcher_end_thread(SampledThread *thread, TraceeFate fate, int64_t end_ns)
{
	Capture end = { .kind = fate == FATE_RELEASED ? CAPTURE_RELEASE : CAPTURE_EXIT };

	if (thread->reported.sampled && thread->given_name)
		add_name(thread);
	end.observation.end_ns = end_ns;
	if (thread->wanted)
		end.observation.used =
		    take_usage(&thread->reported, (TickMark){ end_ns, 0 }, &thread->stats);
	if (thread->sampler->started)
		append_capture(thread, end);
}

/* Cuts a chain at the first frame whose module has meanwhile given its place to another. */
static void check_chain(CallChain *chain, const MapsSpan *span)
{
	const GArray *code = span->before->code;

	for (guint i = 0; i < code->len; i++) {
		const CodeMapping *mapping = &g_array_index(code, CodeMapping, i);
		for (guint depth = 0; depth < chain->frames->len; depth++) {
			const CodeAddress *frame = &call_chain_at(chain, depth)->place;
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

static Maps *read_through(const Sampler *sampler, const SampledThread *thread)
{
	const SampledProcess *process = thread->process, *parent = NULL;
	pid_t pid = process->process->pid, tid = thread->tracee->tid;
	ThreadStat stat;

	if (!process->maps && procfs_stat_of(pid, pid, &stat) && stat.is_fork)
		parent = sampler_find_process(sampler, stat.parent);
	errno = 0;
	return parent ? maps_read_forked(sampler->options->modules, tid, parent->maps)
	              : maps_read(sampler->options->modules, tid, process->maps);
}

/* When thousands of threads exit at once, each must be tried only once. */
static Maps *read_through_any_thread(const Sampler *sampler, SampledProcess *process)
{
	for (const GList *link = process->process->tracees.head; link && !process->has_no_memory;
	     link = link->next) {
		SampledThread *thread = thread_at(link);
		if (thread->has_no_memory)
			continue;
		Maps *maps = read_through(sampler, thread);
		if (maps || errno == EMFILE || errno == ENFILE)
			return maps;
		thread->has_no_memory = errno != EACCES;
	}
	process->has_no_memory = errno != EACCES;
	return NULL;
}

/* Moved code can be rewritten in place, so the pages that were sampled are compared again. */
static void mark_sampled_code(const CaptureBatch *batch, const Maps *maps)
{
	for (guint i = 0; i < batch->captures->len; i++) {
		const Snapshot *snapshot = g_array_index(batch->captures, Capture, i).snapshot;
		if (snapshot && snapshot->maps.before == maps)
			moved_code_mark(maps->moved, snapshot->registers.value[REGISTER_PC]);
	}
}

static bool has_moved_code(const Maps *maps)
{
	return maps && moved_code_changes(maps->moved) > 0;
}

/* `thread` is NULL if any will do. */
static void read_maps(Sampler *sampler, SampledProcess *process, const SampledThread *thread)
{
	if (has_moved_code(process->maps))
		mark_sampled_code(sampler->batch, process->maps);
	Maps *maps = thread ? read_through(sampler, thread) : read_through_any_thread(sampler, process);
	if (!maps)
		return;

	if (!sampler->options->native)
		runtimes_update(&process->runtimes,
		                &(RuntimeHost){ sampler->options->modules, maps, sampler->batch->notes });
	maps_add_registered_objects(maps, sampler->options->modules);
	if (process->maps && !maps_same_code(process->maps, maps)) {
		/* Samples that wait in rings belong to the span that ends here. */
		SOURCES_CALL(sampler, drain_process, process, false);
		close_span(sampler->batch, &(MapsSpan){ process->maps, maps });
		sampler->batcher.code_changed_ns = clock_now();
	}
	maps_unref(process->maps);
	process->maps = maps;
	SOURCES_CALL(sampler, maps_read, sampler, process);
}

void batcher_read_maps(Sampler *sampler, SampledProcess *process)
{
	read_maps(sampler, process, NULL);
}

void batcher_read_last_maps(const SampledThread *thread)
{
	read_maps(thread->sampler, thread->process, thread);
}

void batcher_forget_maps(Sampler *sampler, SampledProcess *process)
{
	g_clear_pointer(&process->maps, maps_unref);
	g_clear_pointer(&process->runtimes, runtimes_free);
	process->has_no_memory = false;
	sampler->batcher.code_changed_ns = clock_now();
}

bool batcher_code_changed(const Sampler *sampler, int64_t within_ns)
{
	return clock_now() - sampler->batcher.code_changed_ns < within_ns;
}

bool batcher_maps_are_overdue(const Sampler *sampler)
{
	return batcher_code_changed(sampler, CODE_SETTLES_AFTER) &&
	       clock_now() - sampler->batcher.due_ns >
	           sampler->schedule.interval_ns * OVERDUE_INTERVALS;
}

bool batcher_refresh_maps(const SampledThread *thread)
{
	Batcher *batcher = &thread->sampler->batcher;
	bool first = !thread->process->maps;

	if (!first && clock_now() < batcher->refresh_allowed_ns)
		return false;
	int64_t began = clock_read(CLOCK_THREAD_CPUTIME_ID);

	thread_identify_process(thread);
	batcher_read_maps(thread->sampler, thread->process);
	if (!first)
		batcher->refresh_allowed_ns = clock_now() + clock_read(CLOCK_THREAD_CPUTIME_ID) - began;
	return true;
}

/* Code that has just been mapped cannot run without a page fault, and counting those costs far less
 * than a reading. Generated and moved code can be rewritten in place. */
static void review_maps(Sampler *sampler, SampledProcess *process)
{
	if (process->has_no_memory)
		return;
	int64_t faults = procfs_process_faults(process->process->pid);

	if (faults < 0 || faults != process->maps_faults || process->maps->generated ||
	    has_moved_code(process->maps))
		batcher_read_maps(sampler, process);
	process->maps_faults = faults;
}

void batcher_read_sampled_maps(Sampler *sampler)
{
	Batcher *batcher = &sampler->batcher;
	const GArray *captures = sampler->batch->captures;
	int64_t began = clock_read(CLOCK_THREAD_CPUTIME_ID), last_cost_ns = batcher->maps_cost_ns;
	g_autoptr(GHashTable) reviewed = g_hash_table_new(NULL, NULL);

	for (guint i = 0; i < captures->len; i++) {
		Capture *capture = &g_array_index(captures, Capture, i);
		const Maps *used = maps_of(capture)->before;
		SampledProcess *process = sampler_find_process(sampler, capture->thread->pid);
		if (used && process && process->maps == used && g_hash_table_add(reviewed, process))
			review_maps(sampler, process);
	}
	batcher->maps_cost_ns = clock_read(CLOCK_THREAD_CPUTIME_ID) - began;
	/* While libraries come and go, keep the spans short. One expensive reading, such as the first
	 * of a module, must not open a gap in which a library can come and go unseen. */
	batcher->due_ns =
	    clock_now() + (batcher_code_changed(sampler, CODE_SETTLES_AFTER)
	                       ? MIN(batcher->maps_cost_ns, last_cost_ns) * MAPS_SHARE_CHANGING
	                       : MAX(BATCH_PERIOD * (sampler->is_saturated ? SATURATED_PERIODS : 1),
	                             batcher->maps_cost_ns * MAPS_SHARE_SETTLED));
}

bool batcher_is_due(const Sampler *sampler, int64_t now_ns)
{
	const CaptureBatch *batch = sampler->batch;

	return batch->is_checkpoint || batch->bytes > BATCH_MAX_BYTES ||
	       (batch->captures->len > 0 && now_ns >= sampler->batcher.due_ns);
}

static int64_t take_gain(int64_t *counted, int64_t total)
{
	int64_t gain = total - *counted;

	*counted = total;
	return gain;
}

static void count_time(Sampler *sampler, int64_t end_ns)
{
	Batcher *batcher = &sampler->batcher;
	const Schedule *schedule = &sampler->schedule;
	ProfileCounters *counters = &sampler->batch->counters;

	if (batcher->counted_until_ns == 0)
		batcher->counted_until_ns = schedule->origin_ns;
	counters->duration_ns =
	    take_gain(&batcher->counted_until_ns, MAX(end_ns, batcher->counted_until_ns));
	counters->ticks = take_gain(&batcher->counted_ticks, schedule->now.ticks);
	counters->missed_ticks = take_gain(&batcher->counted_missed, schedule->missed);
	counters->throttled_ticks =
	    take_gain(&batcher->counted_throttled, MIN(schedule->throttled, schedule->missed));
}

void batcher_deliver(Sampler *sampler, int64_t end_ns)
{
	CaptureBatch *batch = sampler->batch;
	StopCounters *stops = &sampler->set->counters;
	const char *shortage = module_set_shortage(sampler->options->modules);

	if (shortage)
		batcher_warn(sampler, shortage);
	if (sampler->started)
		count_time(sampler, end_ns);
	batch->end_ns = MAX(end_ns, sampler->batcher.counted_until_ns);
	batch->counters.stops = stops->stops;
	batch->counters.stopped_ns = stops->stopped_ns;
	batch->counters.stopped_max_ns = stops->stopped_max_ns;
	batch->counters.short_transfers = stops->short_transfers;
	*stops = (StopCounters){ 0 };
	sampler->batch = capture_batch_new();
	sampler->options->deliver(sampler->options->context, batch);
}
