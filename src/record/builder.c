#include "record/builder.h"

#include "module/kernel.h"
#include "record/event_log.h"
#include "record/heap_log.h"
#include "record/kernel_frames.h"
#include "record/probe_log.h"
#include "record/stack_ids.h"
#include "record/wait_table.h"
#include "sample/accounting.h"
#include "unwind/unwinder.h"

#define NO_ID UINT32_MAX

enum { ADDRESS_BITS = 48, MEMOS = 256, FRAMELESS_SHARE = 20, FRAMELESS_FEW = 10 };

typedef struct {
	CodeAddress place;
	uint32_t stack;
} Level;

/* The last of a thread's stacks, outermost first. The next mostly shares the first `interned`
 * levels. */
typedef struct {
	GArray *levels;
	guint interned;
	bool whole;
} Trail;

typedef struct {
	pid_t pid;
	pid_t tid;
	uint64_t start_ticks;
	uint64_t process_start_ticks;
	char *name, *process_name, *command;
	uint32_t id; /* in the current profile */

	Trail ticked, other; /* of what ticks observe, and of its other stacks */
	MapsSpan maps;
	ThreadAccount account;
} Thread;

struct Builder {
	SymbolizerThread *symbolizer_thread;
	Unwinder *unwinder;
	Memo *memos[MEMOS];
	Accounting *accounting;
	KernelModules kernel;
	bool shows_kernel;
	WaitTable *waits;
	ProbeLog *probes;
	HeapLog *heap;
	EventLog events;
	GHashTable *threads; /* by tid */
	GPtrArray *gone;     /* threads whose accounts are still in use */

	Profile *profile;
	int64_t origin_ns;
	int64_t running, frameless; /* samples; those in the kernel that have none of its frames */
	int64_t cpu_ns;             /* of all its threads, */
	CpuTimes ticked;            /* and how the kernel's tick has split that */
	GHashTable *modules;        /* Module to id */
	GHashTable *processes;      /* "pid:start" to id */
	GHashTable *codeless;       /* the locations of probes whose code has not been asked for */
};

static void thread_free(void *data)
{
	Thread *thread = data;

	g_free(thread->name);
	g_free(thread->process_name);
	g_free(thread->command);
	g_array_unref(thread->ticked.levels);
	g_array_unref(thread->other.levels);
	maps_span_clear(&thread->maps);
	g_free(thread);
}

static uint32_t module_id(void *data, const Module *module);
static uint32_t entry_id(void *data, CodeAddress place, bool keeps_code);
static uint32_t thread_id_of_tid(void *data, pid_t tid);

Builder *builder_new(const RecordOptions *options, ModuleSet *modules,
                     SymbolizerThread *symbolizer_thread)
{
	Builder *builder = g_new0(Builder, 1);

	builder->symbolizer_thread = symbolizer_thread;
	builder->unwinder = unwinder_new();
	builder->accounting = accounting_new(options->interval_ns);
	builder->kernel = kernel_modules_init(modules);
	builder->shows_kernel = options->kernel;
	if (options->kernel) /* now, rather than beside the target that is being measured */
		kernel_symbols(builder->kernel.kernel);
	builder->heap = heap_log_new(&options->heap);
	builder->waits = wait_table_new(symbolizer_thread);
	builder->probes = probe_log_new(symbolizer_thread,
	                                (ProfileIds){ builder, module_id, entry_id, thread_id_of_tid });
	builder->threads = g_hash_table_new_full(NULL, NULL, NULL, thread_free);
	builder->gone = g_ptr_array_new_with_free_func(thread_free);
	builder->codeless = g_hash_table_new(NULL, NULL);
	builder->modules = g_hash_table_new(NULL, NULL);
	builder->processes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	return builder;
}

void builder_free(Builder *builder)
{
	if (!builder)
		return;
	unwinder_free(builder->unwinder);
	for (size_t i = 0; i < MEMOS; i++)
		memo_free(builder->memos[i]);
	accounting_free(builder->accounting);
	wait_table_free(builder->waits);
	probe_log_free(builder->probes);
	heap_log_free(builder->heap);
	g_hash_table_unref(builder->threads);
	g_ptr_array_unref(builder->gone);
	g_hash_table_unref(builder->modules);
	g_hash_table_unref(builder->codeless);
	g_hash_table_unref(builder->processes);
	g_free(builder);
}

/* A memo checks itself, so threads can share one, if less to their advantage. */
static Memo *memo_for(Builder *builder, pid_t tid)
{
	Memo **memo = &builder->memos[(uint32_t)tid % MEMOS];

	*memo = *memo ? *memo : memo_new();
	return *memo;
}

static void unwind_snapshot(Builder *builder, Capture *capture)
{
	capture->chain = call_chain_new();
	unwinder_walk_snapshot(builder->unwinder, capture->snapshot,
	                       memo_for(builder, capture->thread->tid), capture->chain);
	capture->chain_maps = maps_span_copy(&capture->snapshot->maps);
	g_clear_pointer(&capture->snapshot, snapshot_free);
	capture_note_unwound(capture);
}

void builder_unwind(Builder *builder, CaptureBatch *batch)
{
	for (guint i = 0; i < batch->captures->len; i++) {
		Capture *capture = &g_array_index(batch->captures, Capture, i);

		if (capture->snapshot)
			unwind_snapshot(builder, capture);
		if (capture->kind == CAPTURE_TIMER)
			kernel_frames_interpret(&builder->kernel, capture);
	}
}

static void forget_ids(void *tid G_GNUC_UNUSED, void *value, void *unused G_GNUC_UNUSED)
{
	Thread *thread = value;

	thread->id = NO_ID;
	thread->ticked.interned = thread->other.interned = 0;
	account_forget_samples(&thread->account);
}

void builder_begin(Builder *builder, Profile *profile)
{
	builder->profile = profile;
	builder->cpu_ns = builder->running = builder->frameless = 0;
	builder->ticked = (CpuTimes){ 0 };
	wait_table_begin(builder->waits, profile);
	event_log_begin(&builder->events);
	g_hash_table_remove_all(builder->modules);
	g_hash_table_remove_all(builder->codeless);
	g_hash_table_remove_all(builder->processes);
	g_hash_table_foreach(builder->threads, forget_ids, NULL);
	probe_log_begin(builder->probes, profile);
	heap_log_begin(builder->heap, profile);
}

void builder_set_origin(Builder *builder, int64_t origin_ns)
{
	builder->origin_ns = origin_ns;
}

static uint32_t module_id(void *data, const Module *module)
{
	Builder *builder = data;
	uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(builder->modules, module));

	if (id == NO_MODULE) {
		id = profile_add_module(builder->profile, module->path,
		                        module->elf ? module->elf->build_id : "");
		g_hash_table_insert(builder->modules, (void *)(uintptr_t)module, GUINT_TO_POINTER(id));
	}
	return id;
}

static uint32_t location_id(Builder *builder, CodeAddress place)
{
	Profile *profile = builder->profile;
	const Module *module = place.module->generated ? place.module->generated : place.module;
	uint32_t owner = module_id(builder, module), next_id = profile->locations->len;
	/* Generated code can reuse an address. The bits above it tell its successive holders apart. */
	uint64_t address =
	    place.address +
	    (place.module->generated ? (uint64_t)place.module->index << ADDRESS_BITS : 0);
	if (module->kind == MODULE_KERNEL)
		address = kernel_saved_address(place.module, place.address);
	uint32_t id = profile_intern_location(profile, owner, address);
	while (module->kind == MODULE_GENERATED &&
	       symbolizer_thread_is_outdated(builder->symbolizer_thread, id))
		id = profile_intern_location(profile, owner, address -= UINT64_C(1) << ADDRESS_BITS);
	if (id == next_id || g_hash_table_remove(builder->codeless, GUINT_TO_POINTER(id)))
		symbolizer_thread_add(builder->symbolizer_thread, profile, id, place);
	return id;
}

static uint32_t entry_id(void *data, CodeAddress place, bool keeps_code)
{
	Builder *builder = data;
	if (keeps_code)
		return location_id(builder, place);
	uint32_t next_id = builder->profile->locations->len;
	uint32_t id =
	    profile_intern_location(builder->profile, module_id(builder, place.module), place.address);

	if (id == next_id) {
		symbolizer_thread_add_entry(builder->symbolizer_thread, builder->profile, id, place);
		g_hash_table_add(builder->codeless, GUINT_TO_POINTER(id));
	}
	return id;
}

static void set_stack(Trail *trail, const CallChain *chain)
{
	guint depth = chain->frames->len;
	bool whole = chain->end == CHAIN_WHOLE;

	trail->interned = whole == trail->whole ? MIN(trail->interned, depth) : 0;
	trail->whole = whole;
	g_array_set_size(trail->levels, depth);
	for (guint i = 0; i < depth; i++) {
		CodeAddress *place = &g_array_index(trail->levels, Level, i).place;
		const CodeAddress *found = &g_array_index(chain->frames, CodeAddress, depth - 1 - i);
		if (i < trail->interned &&
		    (place->module != found->module || place->address != found->address ||
		     found->module->kind == MODULE_GENERATED))
			trail->interned = i;
		*place = *found;
	}
}

static uint32_t stack_id(Builder *builder, Trail *trail)
{
	Profile *profile = builder->profile;
	uint32_t stack = STACK_EMPTY;

	if (trail->interned > 0)
		stack = g_array_index(trail->levels, Level, trail->interned - 1).stack;
	else if (!trail->whole)
		stack = profile_intern_stack(profile, STACK_EMPTY, LOCATION_INCOMPLETE);
	for (; trail->interned < trail->levels->len; trail->interned++) {
		Level *level = &g_array_index(trail->levels, Level, trail->interned);
		level->stack = stack =
		    profile_intern_stack(profile, stack, location_id(builder, level->place));
	}
	return stack;
}

static void publish_names(Profile *profile, const Thread *thread)
{
	ProfileThread *entry = profile_thread(profile, thread->id);
	ProfileProcess *process = profile_process(profile, entry->process);
	const char *name = profile_string(profile, thread->name);
	const char *process_name = profile_string(profile, thread->process_name);
	const char *command = profile_string(profile, thread->command);

	if (entry->name != name || process->name != process_name || process->command != command)
		profile->revision++;
	entry->name = name;
	process->name = process_name;
	process->command = command;
}

static uint32_t thread_id(Builder *builder, Thread *thread)
{
	Profile *profile = builder->profile;
	void *process = NULL;
	if (thread->id != NO_ID)
		return thread->id;
	g_autofree char *key =
	    g_strdup_printf("%d:%" G_GUINT64_FORMAT, thread->pid, thread->process_start_ticks);

	if (!g_hash_table_lookup_extended(builder->processes, key, NULL, &process)) {
		process = GUINT_TO_POINTER(
		    profile_add_process(profile, thread->pid, thread->process_name, thread->command));
		g_hash_table_insert(builder->processes, g_steal_pointer(&key), process);
	}
	thread->id = profile_add_thread(profile, GPOINTER_TO_UINT(process), thread->tid, thread->name);
	publish_names(profile, thread);
	return thread->id;
}

/* A thread that no tick has seen has no name, and no place in the profile. */
static uint32_t thread_id_of_tid(void *data, pid_t tid)
{
	Builder *builder = data;
	Thread *thread = g_hash_table_lookup(builder->threads, GINT_TO_POINTER(tid));

	for (guint i = 0; !thread && i < builder->gone->len; i++)
		thread = ((Thread *)builder->gone->pdata[i])->tid == tid ? builder->gone->pdata[i] : NULL;
	return thread && thread->name ? thread_id(builder, thread) : NO_THREAD;
}

static void retire(Builder *builder, Thread *thread)
{
	g_hash_table_steal(builder->threads, GINT_TO_POINTER(thread->tid));
	g_ptr_array_add(builder->gone, thread);
}

static Thread *thread_for(Builder *builder, const Capture *capture)
{
	const TracedThread *traced = capture->thread;
	Thread *thread = g_hash_table_lookup(builder->threads, GINT_TO_POINTER(traced->tid));

	/* Its id may have passed to another thread during a pause. */
	if (thread && capture->kind == CAPTURE_NAME && thread->name &&
	    thread->start_ticks != capture->start_ticks) {
		retire(builder, thread);
		thread = NULL;
	}
	if (!thread) {
		thread = g_new0(Thread, 1);
		thread->tid = traced->tid;
		thread->id = NO_ID;
		thread->ticked.levels = g_array_new(FALSE, FALSE, sizeof(Level));
		thread->other.levels = g_array_new(FALSE, FALSE, sizeof(Level));
		g_hash_table_insert(builder->threads, GINT_TO_POINTER(traced->tid), thread);
	}
	return thread;
}

static void replace(char **text, const char *with)
{
	g_free(*text);
	*text = g_strdup(with);
}

static void add_name(Builder *builder, Thread *thread, const Capture *capture)
{
	thread->pid = capture->thread->pid;
	thread->start_ticks = capture->start_ticks;
	thread->process_start_ticks = capture->process_start_ticks;
	replace(&thread->name, capture->name);
	replace(&thread->process_name, capture->process_name);
	replace(&thread->command, capture->command);
	if (thread->id != NO_ID)
		publish_names(builder->profile, thread);
}

static uint32_t add_kernel_frames(Builder *builder, uint32_t stack, const GArray *frames)
{
	for (guint i = frames && builder->shows_kernel ? frames->len : 0; i-- > 0;) {
		CodeAddress place = { builder->kernel.kernel, g_array_index(frames, uint64_t, i) };
		stack = profile_intern_stack(builder->profile, stack, location_id(builder, place));
	}
	return stack;
}

/* Its times count from the start of the profile. */
static Observation take_observation(Builder *builder, const Capture *capture)
{
	Observation observation = capture->observation;

	observation.end_ns -= builder->origin_ns;
	builder->cpu_ns += observation.used.cpu_ns;
	return observation;
}

static void add_observation(Builder *builder, Thread *thread, const Capture *capture)
{
	bool is_timed = capture->kind == CAPTURE_TIMER;
	Trail *trail = is_timed ? &thread->other : &thread->ticked;
	Observation observation = take_observation(builder, capture);

	if (capture->chain)
		set_stack(trail, capture->chain);
	if (capture->chain && !is_timed) {
		maps_span_clear(&thread->maps);
		thread->maps = maps_span_copy(&capture->chain_maps);
	}
	if (observation.kind == OBSERVED_USAGE) {
		accounting_add(builder->accounting, &thread->account, &observation, NULL);
		return;
	}
	builder->running += observation.kind == OBSERVED_RUNNING;
	builder->frameless += capture->kernel_frames && !is_timed;
	ProfileSample place = {
		.thread = thread_id(builder, thread),
		.stack = add_kernel_frames(builder, stack_id(builder, trail), capture->kernel_frames),
		.woke = capture->woke,
	};

	wait_table_fill(builder->waits, capture, is_timed ? &capture->chain_maps : &thread->maps,
	                &place);
	accounting_add(builder->accounting, &thread->account, &observation, &place);
}

static void end_thread(Builder *builder, Thread *thread, const Capture *capture)
{
	Observation last = take_observation(builder, capture);

	accounting_end(builder->accounting, &thread->account, &last, capture->kind == CAPTURE_EXIT);
	if (capture->kind == CAPTURE_EXIT)
		retire(builder, thread);
}

static StackIds add_stack(Builder *builder, Thread *thread, const Capture *capture)
{
	set_stack(&thread->other, capture->chain);
	return (StackIds){ thread_id(builder, thread), stack_id(builder, &thread->other) };
}

/* Sets `ids` for a CAPTURE_STACK. */
static void add_capture(Builder *builder, const Capture *capture, StackIds *ids)
{
	Thread *thread = thread_for(builder, capture);

	switch (capture->kind) {
	case CAPTURE_NAME:
		add_name(builder, thread, capture);
		break;
	case CAPTURE_OBSERVATION:
	case CAPTURE_TIMER:
		add_observation(builder, thread, capture);
		break;
	case CAPTURE_STACK:
		*ids = add_stack(builder, thread, capture);
		break;
	case CAPTURE_EXIT:
	case CAPTURE_RELEASE:
		end_thread(builder, thread, capture);
		break;
	}
}

static void add_counters(ProfileCounters *total, const TraceCounters *added)
{
	total->duration_ns += added->duration_ns;
	total->ticks += added->ticks;
	total->missed_ticks += added->missed_ticks;
	total->throttled_ticks += added->throttled_ticks;
	total->stops += added->stops;
	total->held_ns += added->held_ns;
	total->held_max_ns = MAX(total->held_max_ns, added->held_max_ns);
	total->taken_ns += added->taken_ns;
	total->skid_samples += added->skid_samples;
	total->lost_events += added->lost_events;
	total->short_transfers += added->short_transfers;
}

/* The kernel splits the exact CPU time in this way too. */
static void close_window(Builder *builder, bool is_last)
{
	ProfileCounters *counters = &builder->profile->counters;
	CpuTimes ticked = builder->ticked;
	double system_share =
	    (double)ticked.system_ns / (double)MAX(ticked.user_ns + ticked.system_ns, 1);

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

void builder_add(Builder *builder, const CaptureBatch *batch)
{
	g_autofree StackIds *ids = g_new(StackIds, batch->captures->len);

	for (guint i = 0; i < batch->captures->len; i++)
		add_capture(builder, &g_array_index(batch->captures, Capture, i), &ids[i]);
	add_counters(&builder->profile->counters, &batch->counters);
	builder->ticked.user_ns += batch->counters.cpu_times.user_ns;
	builder->ticked.system_ns += batch->counters.cpu_times.system_ns;
	accounting_add_split(builder->accounting, batch->counters.cpu_times.user_ns,
	                     batch->counters.cpu_times.system_ns);
	event_log_add(&builder->events, builder->profile, batch, ids, builder->origin_ns);
	if (batch->extra)
		probe_log_add(builder->probes, batch->extra, builder->origin_ns,
		              batch->complete && batch->counters.duration_ns > 0);
	if (batch->extra)
		heap_log_add(builder->heap, batch->extra, ids, builder->origin_ns);
	for (guint i = 0; i < batch->notes->len; i++)
		profile_add_note(builder->profile, g_ptr_array_index(batch->notes, i));
	if (batch->complete) {
		close_window(builder, false);
		g_ptr_array_set_size(builder->gone, 0);
		heap_log_publish(builder->heap);
		symbolizer_thread_review(builder->symbolizer_thread);
	}
}

void builder_end(Builder *builder)
{
	close_window(builder, true);
}
