#include "record/builder.h"

#include "module/kernel.h"
#include "record/borrowed_callers.h"
#include "record/event_log.h"
#include "record/heap_log.h"
#include "record/kernel_frames.h"
#include "record/probe_log.h"
#include "record/task_log.h"
#include "record/wait_table.h"
#include "symbols/jit_advice.h"
#include "unwind/unwinder.h"

enum { MEMOS = 256, FRAMELESS_SHARE = 20, FRAMELESS_FEW = 10 };

struct ProfileBuilder {
	Unwinder *unwinder;
	Memo *memos[MEMOS];
	BorrowedCallers borrowed;
	Accounting *accounting;
	KernelModules kernel;
	bool shows_kernel;
	ProbeLog probes;
	HeapLog *heap;
	EventLog events;
	StackTable stacks;
	ThreadTable threads;
	JitAdvice *jit_advice;

	Profile *profile;
	int64_t origin_ns;
	int64_t running, frameless; /* running samples, and those that lack their kernel frames */
	int64_t cpu_ns;             /* of all the profile's threads, */
	CpuTimes cpu_times;         /* and how the kernel's tick has split that */
};

ProfileBuilder *builder_new(const RecordOptions *options, ModuleSet *modules,
                            SymbolizerThread *symbolizer_thread)
{
	ProfileBuilder *builder = g_new0(ProfileBuilder, 1);

	builder->unwinder = unwinder_new();
	builder->accounting = accounting_new(options->interval_ns);
	builder->kernel = kernel_modules_init(modules);
	builder->shows_kernel = options->kernel;
	if (options->kernel) /* now, rather than beside the target that is being measured */
		kernel_symbols(builder->kernel.kernel);
	builder->heap = heap_log_new(&options->heap);
	builder->stacks = stack_table_init(symbolizer_thread);
	builder->threads = thread_table_init();
	builder->jit_advice = jit_advice_new();
	builder->probes = probe_log_init(&builder->stacks, &builder->threads);
	return builder;
}

void builder_free(ProfileBuilder *builder)
{
	if (!builder)
		return;
	unwinder_free(builder->unwinder);
	for (size_t i = 0; i < MEMOS; i++)
		memo_free(builder->memos[i]);
	borrowed_callers_clear(&builder->borrowed);
	accounting_free(builder->accounting);
	probe_log_clear(&builder->probes);
	heap_log_free(builder->heap);
	stack_table_clear(&builder->stacks);
	thread_table_clear(&builder->threads);
	jit_advice_free(builder->jit_advice);
	g_free(builder);
}

/* A memo checks what it reuses, so threads can share one, though it then saves less. */
static Memo *memo_for(ProfileBuilder *builder, pid_t tid)
{
	Memo **memo = &builder->memos[(uint32_t)tid % MEMOS];

	*memo = *memo ? *memo : memo_new();
	return *memo;
}

static void unwind_snapshot(ProfileBuilder *builder, Capture *capture)
{
	if (capture->kind == CAPTURE_TIMER)
		capture->snapshot->time_ns = capture->observation.end_ns;
	else if (capture->kind == CAPTURE_EVENT_STACK)
		capture->snapshot->time_ns = capture->time_ns;
	capture->chain = call_chain_new();
	capture->chain->time_ns = capture->snapshot->time_ns;
	unwinder_walk_snapshot(builder->unwinder, capture->snapshot,
	                       memo_for(builder, capture->thread->tid), capture->chain);
	capture->chain_maps = maps_span_copy(&capture->snapshot->maps);
	capture_note_unwound(capture);
	borrowed_callers_apply(&builder->borrowed, capture);
}

static void weave(const Capture *capture)
{
	ObservationKind kind = capture->observation.kind;

	capture->chain->snapshot = capture->snapshot;
	runtime_sample_weave(capture->runtimes, capture->chain);
	capture->chain->snapshot = NULL;
	runtime_sample_mark_gc(capture->runtimes, capture->chain,
	                       kind == OBSERVED_ASLEEP || kind == OBSERVED_STILL_ASLEEP);
}

void builder_unwind(ProfileBuilder *builder, CaptureBatch *batch)
{
	for (guint i = 0; i < batch->captures->len; i++) {
		Capture *capture = &g_array_index(batch->captures, Capture, i);

		if (capture->snapshot)
			unwind_snapshot(builder, capture);
		if (capture->kind == CAPTURE_TIMER)
			kernel_frames_interpret(&builder->kernel, capture);
		if (capture->chain)
			weave(capture);
		runtime_sample_end_reading(capture->runtimes);
		g_clear_pointer(&capture->snapshot, snapshot_free);
	}
}

void builder_begin(ProfileBuilder *builder, Profile *profile)
{
	builder->profile = profile;
	builder->cpu_ns = builder->running = builder->frameless = 0;
	builder->cpu_times = (CpuTimes){ 0 };
	builder->events.file_has_resident = false;
	stack_table_begin(&builder->stacks, profile);
	thread_table_begin(&builder->threads, profile);
	probe_log_begin(&builder->probes, profile);
	heap_log_begin(builder->heap, profile);
	jit_advice_begin(builder->jit_advice);
}

void builder_set_origin(ProfileBuilder *builder, int64_t origin_ns)
{
	builder->origin_ns = origin_ns;
}

static uint32_t add_kernel_frames(ProfileBuilder *builder, uint32_t stack, const GArray *frames)
{
	for (guint i = frames && builder->shows_kernel ? frames->len : 0; i-- > 0;) {
		CodeAddress place = { builder->kernel.kernel, g_array_index(frames, uint64_t, i) };
		stack = profile_intern_stack(builder->profile, stack,
		                             stack_table_location_id(&builder->stacks, place));
	}
	return stack;
}

/* The observation's times count from the start of the profile. */
static Observation take_observation(ProfileBuilder *builder, const Capture *capture)
{
	Observation observation = capture->observation;

	observation.end_ns -= builder->origin_ns;
	builder->cpu_ns += observation.used.cpu_ns;
	return observation;
}

static void add_observation(ProfileBuilder *builder, RecordedThread *thread, const Capture *capture)
{
	bool from_kernel_timer = capture->kind == CAPTURE_TIMER;
	StackCache *cache = from_kernel_timer ? &thread->other_stack : &thread->tick_stack;
	Observation observation = take_observation(builder, capture);

	if (capture->chain)
		stack_cache_set(cache, capture->chain);
	if (capture->chain && !from_kernel_timer) {
		maps_span_clear(&thread->maps);
		thread->maps = maps_span_copy(&capture->chain_maps);
		thread->wait_name = wait_table_name(capture);
	}
	if (observation.kind == OBSERVED_USAGE) {
		accounting_add(builder->accounting, &thread->account, &observation, NULL);
		return;
	}
	builder->running += observation.kind == OBSERVED_RUNNING;
	builder->frameless += capture->kernel_frames && !from_kernel_timer;
	ProfileSample prototype = {
		.thread = thread_table_id(&builder->threads, thread),
		.stack = add_kernel_frames(builder, stack_table_intern(&builder->stacks, cache),
		                           capture->kernel_frames),
		.woke = capture->woke,
	};
	const MapsSpan *maps = from_kernel_timer ? &capture->chain_maps : &thread->maps;

	wait_table_fill(&builder->stacks, capture, maps, from_kernel_timer ? NULL : thread->wait_name,
	                &prototype);
	jit_advice_count(builder->jit_advice, cache->passage, maps,
	                 observation.kind != OBSERVED_RUNNING, observation.count);
	accounting_add(builder->accounting, &thread->account, &observation, &prototype);
}

static void end_thread(ProfileBuilder *builder, RecordedThread *thread, const Capture *capture)
{
	Observation last = take_observation(builder, capture);

	accounting_end(builder->accounting, &thread->account, &last, capture->kind == CAPTURE_EXIT);
	if (capture->kind == CAPTURE_EXIT)
		thread_table_retire(&builder->threads, thread);
}

static uint32_t process_id(ProfileBuilder *builder, RecordedThread *thread)
{
	uint32_t id = thread_table_id(&builder->threads, thread);

	return profile_thread(builder->profile, id)->process;
}

static void add_collections(ProfileBuilder *builder, RecordedThread *thread, ProfileCollections row)
{
	row.time_ns = MAX(row.time_ns - builder->origin_ns, 0);
	row.process = process_id(builder, thread);
	g_array_append_val(builder->profile->collections, row);
}

/* Sets `ids` for a CAPTURE_EVENT_STACK. */
static void add_capture(ProfileBuilder *builder, const Capture *capture, StackIds *ids)
{
	RecordedThread *thread = thread_table_get(&builder->threads, capture);

	switch (capture->kind) {
	case CAPTURE_NAME:
		thread_table_set_names(&builder->threads, thread, capture);
		break;
	case CAPTURE_OBSERVATION:
	case CAPTURE_TIMER:
		add_observation(builder, thread, capture);
		break;
	case CAPTURE_EVENT_STACK:
		stack_cache_set(&thread->other_stack, capture->chain);
		*ids = (StackIds){ thread_table_id(&builder->threads, thread),
			               stack_table_intern(&builder->stacks, &thread->other_stack) };
		jit_advice_count(builder->jit_advice, thread->other_stack.passage, &capture->chain_maps,
		                 false, 1);
		break;
	case CAPTURE_COLLECTIONS:
		add_collections(builder, thread, *capture->collections);
		break;
	case CAPTURE_TASKS:
		task_log_add(&builder->stacks, capture, process_id(builder, thread), builder->origin_ns);
		break;
	case CAPTURE_EXIT:
	case CAPTURE_RELEASE:
		end_thread(builder, thread, capture);
		break;
	}
}

static void add_counters(ProfileCounters *total, const ProfileCounters *added)
{
	total->duration_ns += added->duration_ns;
	total->ticks += added->ticks;
	total->missed_ticks += added->missed_ticks;
	total->throttled_ticks += added->throttled_ticks;
	total->stops += added->stops;
	total->stopped_ns += added->stopped_ns;
	total->stopped_max_ns = MAX(total->stopped_max_ns, added->stopped_max_ns);
	total->taken_ns += added->taken_ns;
	total->skid_samples += added->skid_samples;
	total->lost_events += added->lost_events;
	total->short_transfers += added->short_transfers;
}

/* User and system time are the exact CPU time, split in the tick's ratio, as the kernel does. */
static void flush_samples(ProfileBuilder *builder, bool is_last)
{
	ProfileCounters *counters = &builder->profile->counters;
	CpuTimes times = builder->cpu_times;
	double system_share = (double)times.system_ns / (double)MAX(times.user_ns + times.system_ns, 1);

	Omissions omissions = accounting_flush(builder->accounting, builder->profile->samples, is_last);

	counters->unsampled_cpu_ns += omissions.unsampled_ns;
	counters->unseen_cpu_ns += omissions.unseen_ns;
	if (is_last && builder->frameless > MAX(builder->running / FRAMELESS_SHARE, FRAMELESS_FEW))
		profile_add_note(builder->profile,
		                 "The function [kernel] is time that the kernel's timer could not sample: "
		                 "exits, very deep stacks, and the start of each thread, of which a higher "
		                 "--rate shows more.");
	counters->system_ns = (int64_t)(system_share * (double)builder->cpu_ns);
	counters->user_ns = builder->cpu_ns - counters->system_ns;
}

static ProfileModule *module_entry(ProfileBuilder *builder, const Module *module)
{
	uint32_t id = stack_table_module_id(&builder->stacks, module);

	return profile_module(builder->profile, id);
}

/* Generated code without a name goes by its module's. False for a location yet to be named. */
static bool lacks_name(void *context, uint32_t id)
{
	const Profile *profile = ((ProfileBuilder *)context)->profile;
	const ProfileLocation *location = profile_location(profile, id);
	if (location->frame_count == 0)
		return false;
	uint32_t function = profile_frame(profile, location->first_frame)->function;

	return strcmp(profile_function(profile, function)->name,
	              profile_module(profile, location->module)->path) == 0;
}

static void set_advice(void *context, const Module *generated, const char *text)
{
	ProfileBuilder *builder = context;
	ProfileModule *entry = module_entry(builder, generated);

	builder->profile->revision += strcmp(entry->advice, text) != 0;
	entry->advice = profile_string(builder->profile, text);
}

/* Only for the end: a perf map can come late, and a note cannot be taken back. */
static void add_advice_note(void *context, const Module *generated, const char *text)
{
	ProfileBuilder *builder = context;
	g_autofree char *note = g_strdup_printf("%s is generated code; %s.", generated->path, text);

	set_advice(builder, generated, text);
	if (*text)
		profile_add_note(builder->profile, note);
}

void builder_add(ProfileBuilder *builder, const CaptureBatch *batch)
{
	g_autofree StackIds *ids = g_new(StackIds, batch->captures->len);

	for (guint i = 0; i < batch->captures->len; i++)
		add_capture(builder, &g_array_index(batch->captures, Capture, i), &ids[i]);
	add_counters(&builder->profile->counters, &batch->counters);
	builder->cpu_times.user_ns += batch->cpu_times.user_ns;
	builder->cpu_times.system_ns += batch->cpu_times.system_ns;
	accounting_add_split(builder->accounting, batch->cpu_times.user_ns, batch->cpu_times.system_ns);
	event_log_add(&builder->events, builder->profile, batch, ids, builder->origin_ns);
	if (batch->extra)
		probe_log_add(&builder->probes, batch->extra, builder->origin_ns,
		              batch->is_checkpoint && batch->counters.duration_ns > 0);
	if (batch->extra)
		heap_log_add(builder->heap, batch->extra, ids, builder->origin_ns);
	for (guint i = 0; i < batch->notes->len; i++)
		profile_add_note(builder->profile, g_ptr_array_index(batch->notes, i));
	if (batch->is_checkpoint) {
		flush_samples(builder, false);
		g_ptr_array_set_size(builder->threads.retired, 0);
		heap_log_publish(builder->heap);
		jit_locations_review(builder->stacks.generated);
		jit_advice_give(builder->jit_advice, &(JitAudience){ builder, lacks_name, set_advice });
		symbolizer_thread_review(builder->stacks.symbolizer_thread);
	}
}

void builder_end(ProfileBuilder *builder)
{
	flush_samples(builder, true);
	heap_log_end(builder->heap);
	jit_locations_review(builder->stacks.generated);
}

void builder_advise(ProfileBuilder *builder)
{
	jit_advice_give(builder->jit_advice, &(JitAudience){ builder, lacks_name, add_advice_note });
}
