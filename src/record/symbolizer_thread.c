#include "record/symbolizer_thread.h"

#include <stdatomic.h>

#include "os/clock.h"
#include "os/scheduling.h"
#include "record/code_store.h"
#include "record/sockets.h"
#include "record/source/source_table.h"
#include "record/twin_stacks.h"
#include "symbols/rust_twins.h"

enum { SOCKETS_SHARE = 50 }; /* reading /proc/PID/net may take 1/50 of our time */

typedef struct Job {
	void (*run)(SymbolizerThread *thread, const struct Job *job);
	Profile *profile;
	uint32_t id; /* of the location, wait, visits or module that the job is about */
	CodeAddress place;
	pid_t pid;
	const char *path;
	bool skips_code;
	bool is_dumped;        /* a jitdump file decides the name: that of `function`, or none */
	JitFunction *function; /* owned */
} Job;

struct SymbolizerThread {
	GMutex *lock;
	GThreadPool *pool;
	atomic_uint unfinished; /* jobs */
	GAsyncQueue *finished;
	Symbolizer *symbolizer;
	RustTwins *rust_twins;
	GArray *sockets; /* the Job of each that is yet to be looked up */
	int64_t sockets_allowed_ns;
	GHashTable *undescribed; /* Module to the Job that last named a location in it */
	/* What the current profile already has. */
	SourceTable *files;
	GArray *provisional;  /* the Job of each location in generated code */
	GHashTable *outdated; /* locations; guarded by the lock */
	CodeStore *code;
	TwinStacks *twins;
};

/* `path` is one that the code of `symbol` names. */
static uint32_t file_id(SymbolizerThread *thread, const Job *job, const Symbol *symbol,
                        const char *path)
{
	const SymbolFrame *real = &symbol->frames[symbol->frame_count - 1];
	SourceUser user = { job->place.module, .unit = symbol->unit };

	if (job->place.module->namer)
		user = (SourceUser){ .module = job->place.module->namer->process };
	if (g_strcmp0(path, real->declared_file) == 0)
		user.script_function = (SourcePlace){ real->declared_line, real->declared_column };
	return source_table_id(thread->files, job->profile, &user, path);
}

/* A generated function is saved in step with its location, whose address may have high bits set. */
static KeptCode *read_code(SymbolizerThread *thread, const Job *job, const Symbol *symbol)
{
	if (!job->function)
		return code_store_read(thread->code, job->place.module, symbol->code_start,
		                       symbol->code_end);
	g_mutex_lock(thread->lock);
	uint64_t shift = profile_location(job->profile, job->id)->address - job->place.address;
	g_mutex_unlock(thread->lock);

	return kept_code_of_generated(job->function, job->function->start + shift);
}

static void keep_code(SymbolizerThread *thread, const Job *job, uint32_t function,
                      const Symbol *symbol)
{
	g_autoptr(KeptCode) code = read_code(thread, job, symbol);
	if (!code)
		return;
	const GPtrArray *paths = code->outline->files;
	g_autofree uint32_t *files = g_new0(uint32_t, paths->len);

	for (guint i = 1; i < paths->len; i++)
		files[i] = file_id(thread, job, symbol, paths->pdata[i]);
	/* Shared code has lines only if its twins have one declaration. */
	bool has_lines = symbol->sharing != SHARING_FOLDED || symbol->frames[0].declared_file;
	g_autoptr(GBytes) lines = has_lines ? kept_code_lines(code, files) : NULL;
	g_mutex_lock(thread->lock);
	kept_code_add(code, job->profile, function, profile_location(job->profile, job->id)->module,
	              lines);
	g_mutex_unlock(thread->lock);
}

static ProfileFrame *make_frames(void *context, Profile *profile, uint32_t location,
                                 CodeAddress place, const Symbol *symbol)
{
	SymbolizerThread *thread = context;
	const Job job = { .profile = profile, .place = place };
	ProfileFrame *frames = g_new0(ProfileFrame, symbol->frame_count);
	g_autofree uint32_t *declared_in = g_new0(uint32_t, symbol->frame_count);

	/* Outermost first, since a function's file helps to find the headers that it inlines. */
	for (uint32_t i = symbol->frame_count; i-- > 0;) {
		frames[i].file = file_id(thread, &job, symbol, symbol->frames[i].file);
		frames[i].line = symbol->frames[i].line;
		declared_in[i] = file_id(thread, &job, symbol, symbol->frames[i].declared_file);
	}
	g_mutex_lock(thread->lock);
	uint32_t module = profile_location(profile, location)->module;
	for (uint32_t i = 0; i < symbol->frame_count; i++) {
		const char *own_module = symbol->frames[i].module;
		ProfileFunction named = { symbol->frames[i].function,
			                      own_module ? profile_intern_module(profile, own_module) : module,
			                      declared_in[i], symbol->frames[i].declared_line };
		frames[i].function = profile_intern_function(profile, &named);
	}
	g_mutex_unlock(thread->lock);
	return frames;
}

/* Makes `symbol` shared code, with `frame` as its only one, if its source shows twins. */
static void add_rust_twins(SymbolizerThread *thread, const Job *job, Symbol *symbol,
                           SymbolFrame *frame)
{
	const SymbolFrame *real = &symbol->frames[symbol->frame_count - 1];
	uint32_t file =
	    real->declared_line ? file_id(thread, job, symbol, real->declared_file) : NO_FILE;

	g_mutex_lock(thread->lock);
	GBytes *source = profile_file(job->profile, file)->text;
	g_mutex_unlock(thread->lock);
	*frame = (SymbolFrame){ .function = source ? rust_twins_name(thread->rust_twins,
		                                                         job->place.module, real, source)
		                                       : NULL };
	if (!frame->function)
		return;
	symbol->frames = frame;
	symbol->frame_count = 1;
	symbol->sharing = SHARING_FOLDED;
}

/* Returns whether the name may yet change. */
static bool name_location(SymbolizerThread *thread, const Job *job)
{
	Profile *profile = job->profile;
	Symbol symbol = job->is_dumped
	                    ? symbolizer_resolve_dumped(thread->symbolizer, job->place, job->function)
	                    : symbolizer_resolve(thread->symbolizer, job->place);
	SymbolFrame shared;

	if (symbol.sharing == SHARING_UNTRACEABLE)
		add_rust_twins(thread, job, &symbol, &shared);
	g_autofree ProfileFrame *frames = make_frames(thread, profile, job->id, job->place, &symbol);

	twin_stacks_add(thread->twins, profile, job->id, job->place, symbol.sharing);
	g_mutex_lock(thread->lock);
	if (profile_location(profile, job->id)->frame_count == 0)
		profile_name_location(profile, job->id, frames, symbol.frame_count);
	else if (symbol.frame_count == 1)
		profile_rename_location(profile, job->id, frames);
	g_mutex_unlock(thread->lock);
	if (!job->skips_code)
		keep_code(thread, job, frames[symbol.frame_count - 1].function, &symbol);
	return symbol.provisional;
}

static void describe_module(SymbolizerThread *thread, const Job *job)
{
	Profile *profile = job->profile;
	SymbolStatus status = symbolizer_status(thread->symbolizer, job->place.module);

	g_mutex_lock(thread->lock);
	ProfileModule *module = profile_module(profile, profile_location(profile, job->id)->module);
	status.advice = status.advice ? status.advice : module->advice;
	if (strcmp(module->symbols, status.symbols) != 0 ||
	    strcmp(module->advice, status.advice) != 0) {
		module->symbols = profile_string(profile, status.symbols);
		module->advice = profile_string(profile, status.advice);
		profile->revision++;
	}
	if (status.warning) {
		g_autofree char *note = g_strdup_printf("%s: %s", module->path, status.warning);
		profile_add_note(profile, note);
	}
	g_mutex_unlock(thread->lock);
}

/* Naming can show that a module is damaged. Asking that after each name would double its cost. */
static void describe_named_modules(SymbolizerThread *thread)
{
	GHashTableIter iterator;
	void *job = NULL;

	g_hash_table_iter_init(&iterator, thread->undescribed);
	while (g_hash_table_iter_next(&iterator, NULL, &job))
		describe_module(thread, job);
	g_hash_table_remove_all(thread->undescribed);
}

static void name_wait(SymbolizerThread *thread, const Job *job, const char *symbol)
{
	if (!symbol)
		return;
	g_mutex_lock(thread->lock);
	profile_wait(job->profile, job->id)->symbol = profile_string(job->profile, symbol);
	job->profile->revision++;
	g_mutex_unlock(thread->lock);
}

static void name_visits(SymbolizerThread *thread, const Job *job)
{
	Symbol symbol = symbolizer_resolve(thread->symbolizer, job->place);
	uint32_t file = file_id(thread, job, &symbol, job->path);

	g_mutex_lock(thread->lock);
	profile_visits(job->profile, job->id)->file = file;
	g_mutex_unlock(thread->lock);
}

static void mark_inlined(SymbolizerThread *thread, const Job *job)
{
	g_autoptr(GPtrArray) list = symbolizer_inlined(thread->symbolizer, job->place.module);
	g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);

	for (uint32_t i = 0; i < list->len; i++)
		g_hash_table_add(names, list->pdata[i]);
	g_mutex_lock(thread->lock);
	for (uint32_t id = 0; id < job->profile->probes->len; id++) {
		ProfileProbe *probe = profile_probe(job->profile, id);
		probe->inlined |= probe->module == job->id && g_hash_table_contains(names, probe->name);
	}
	g_mutex_unlock(thread->lock);
}

static void name_sockets(SymbolizerThread *thread)
{
	if (thread->sockets->len == 0 || clock_now() < thread->sockets_allowed_ns)
		return;
	int64_t began = clock_read(CLOCK_THREAD_CPUTIME_ID);
	g_autoptr(Sockets) sockets = sockets_new();

	for (guint i = 0; i < thread->sockets->len; i++) {
		const Job *job = &g_array_index(thread->sockets, Job, i);
		g_mutex_lock(thread->lock);
		const char *name = profile_wait(job->profile, job->id)->object;
		g_mutex_unlock(thread->lock);
		name_wait(thread, job, sockets_describe(sockets, job->pid, name));
	}
	g_array_set_size(thread->sockets, 0);
	thread->sockets_allowed_ns =
	    clock_now() + (clock_read(CLOCK_THREAD_CPUTIME_ID) - began) * SOCKETS_SHARE;
}

/* Returns whether the location is still worth asking about. */
static bool review_location(SymbolizerThread *thread, const Job *job)
{
	Profile *profile = job->profile;
	Symbol symbol = symbolizer_resolve(thread->symbolizer, job->place);
	const char *name = symbol.frames[0].function, *no_name = job->place.module->path;

	g_mutex_lock(thread->lock);
	const ProfileFrame *frame =
	    profile_frame(profile, profile_location(profile, job->id)->first_frame);
	const char *old_name = profile_function(profile, frame->function)->name;
	bool changed = strcmp(name, old_name) != 0;
	bool outdated = (changed && strcmp(old_name, no_name) != 0) ||
	                symbolizer_thread_is_outdated(thread, job->id);
	if (outdated)
		g_hash_table_add(thread->outdated, GUINT_TO_POINTER(job->id));
	g_mutex_unlock(thread->lock);
	if (changed && !outdated) {
		name_location(thread, job);
		describe_module(thread, job);
	}
	return !outdated;
}

static void review(SymbolizerThread *thread, const Job *job G_GNUC_UNUSED)
{
	name_sockets(thread);
	twin_stacks_update(thread->twins);
	twin_stacks_mark_probes(thread->twins);
	for (guint i = thread->provisional->len; i-- > 0;)
		if (!review_location(thread, &g_array_index(thread->provisional, Job, i)))
			g_array_remove_index_fast(thread->provisional, i);
}

static void finish(SymbolizerThread *thread, const Job *own)
{
	thread->sockets_allowed_ns = 0;
	describe_named_modules(thread);
	review(thread, own);
	g_array_set_size(thread->provisional, 0);
	g_hash_table_remove_all(thread->outdated);
	twin_stacks_forget(thread->twins);
	source_table_forget(thread->files);
	code_store_forget(thread->code);
	g_async_queue_push(thread->finished, thread);
}

static void start(SymbolizerThread *thread G_GNUC_UNUSED, const Job *job G_GNUC_UNUSED)
{
	scheduling_make_background();
}

static void name_new_location(SymbolizerThread *thread, const Job *job)
{
	if (name_location(thread, job))
		g_array_append_vals(thread->provisional, job, 1);
	g_hash_table_insert(thread->undescribed, job->place.module, g_memdup2(job, sizeof *job));
}

static void name_dumped_location(SymbolizerThread *thread, const Job *job)
{
	g_mutex_lock(thread->lock);
	if (profile_location(job->profile, job->id)->frame_count > 0)
		g_hash_table_add(thread->outdated, GUINT_TO_POINTER(job->id));
	g_mutex_unlock(thread->lock);
	name_new_location(thread, job);
	jit_function_unref(job->function);
}

static void name_variable(SymbolizerThread *thread, const Job *job)
{
	name_wait(thread, job, symbolizer_variable(thread->symbolizer, job->place));
}

static void name_socket(SymbolizerThread *thread, const Job *job)
{
	g_array_append_vals(thread->sockets, job, 1);
	name_sockets(thread);
}

static void run_job(void *data, void *context)
{
	g_autofree Job *job = data;
	SymbolizerThread *thread = context;

	job->run(thread, job);
	if (--thread->unfinished == 0) {
		describe_named_modules(thread);
		twin_stacks_update(thread->twins);
	}
}

static void push(SymbolizerThread *thread, Job job)
{
	thread->unfinished++;
	g_thread_pool_push(thread->pool, g_memdup2(&job, sizeof job), NULL);
}

SymbolizerThread *symbolizer_thread_new(const RecordOptions *options, GMutex *lock)
{
	SymbolizerThread *thread = g_new0(SymbolizerThread, 1);

	thread->lock = lock;
	thread->symbolizer = symbolizer_new(&options->symbols);
	thread->rust_twins = rust_twins_new(thread->symbolizer);
	thread->finished = g_async_queue_new();
	thread->files = source_table_new(thread->symbolizer, options->source_map, lock);
	thread->twins = twin_stacks_new(thread->symbolizer, lock, make_frames, thread);
	thread->code = code_store_new(thread->symbolizer);
	thread->provisional = g_array_new(FALSE, FALSE, sizeof(Job));
	thread->sockets = g_array_new(FALSE, FALSE, sizeof(Job));
	thread->outdated = g_hash_table_new(NULL, NULL);
	thread->undescribed = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	thread->pool = g_thread_pool_new(run_job, thread, 1, TRUE, NULL);
	push(thread, (Job){ .run = start });
	return thread;
}

void symbolizer_thread_free(SymbolizerThread *thread)
{
	if (!thread)
		return;
	g_thread_pool_free(thread->pool, FALSE, TRUE);
	rust_twins_free(thread->rust_twins);
	symbolizer_free(thread->symbolizer);
	g_async_queue_unref(thread->finished);
	source_table_free(thread->files);
	twin_stacks_free(thread->twins);
	code_store_free(thread->code);
	g_hash_table_unref(thread->outdated);
	g_hash_table_unref(thread->undescribed);
	g_array_unref(thread->provisional);
	g_array_unref(thread->sockets);
	g_free(thread);
}

void symbolizer_thread_add(SymbolizerThread *thread, Profile *profile, uint32_t location,
                           CodeAddress place, bool keeps_code)
{
	push(thread,
	     (Job){ name_new_location, profile, location, .place = place, .skips_code = !keeps_code });
}

void symbolizer_thread_add_generated(SymbolizerThread *thread, Profile *profile, uint32_t location,
                                     CodeAddress place, JitFunction *function, bool keeps_code)
{
	push(thread,
	     (Job){ name_dumped_location, profile, location, .place = place, .skips_code = !keeps_code,
	            .is_dumped = true, .function = jit_function_ref(function) });
}

void symbolizer_thread_add_variable(SymbolizerThread *thread, Profile *profile, uint32_t wait,
                                    CodeAddress place)
{
	push(thread, (Job){ name_variable, profile, wait, .place = place });
}

void symbolizer_thread_add_socket(SymbolizerThread *thread, Profile *profile, uint32_t wait,
                                  pid_t pid)
{
	push(thread, (Job){ name_socket, profile, wait, .pid = pid });
}

void symbolizer_thread_add_visits(SymbolizerThread *thread, Profile *profile, uint32_t visits,
                                  CodeAddress probe, const char *path)
{
	push(thread, (Job){ name_visits, profile, visits, .place = probe, .path = path });
}

void symbolizer_thread_mark_inlined(SymbolizerThread *thread, Profile *profile, Module *module,
                                    uint32_t id)
{
	push(thread, (Job){ mark_inlined, profile, id, .place.module = module });
}

void symbolizer_thread_review(SymbolizerThread *thread)
{
	if (g_thread_pool_unprocessed(thread->pool) == 0)
		push(thread, (Job){ .run = review });
}

bool symbolizer_thread_is_outdated(const SymbolizerThread *thread, uint32_t location)
{
	return g_hash_table_contains(thread->outdated, GUINT_TO_POINTER(location));
}

void symbolizer_thread_finish(SymbolizerThread *thread)
{
	push(thread, (Job){ .run = finish });
	g_async_queue_pop(thread->finished);
}
