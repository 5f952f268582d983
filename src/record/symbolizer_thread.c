#include "record/symbolizer_thread.h"

#include <stdatomic.h>

#include "os/clock.h"
#include "os/scheduling.h"
#include "record/code_store.h"
#include "record/sockets.h"
#include "record/source.h"

enum {
	SOCKETS_SHARE = 50, /* reading their tables may take one part in this many of our time */
};

typedef struct {
	enum {
		JOB_START,
		JOB_NAME,
		JOB_VARIABLE,
		JOB_SOCKET,
		JOB_VISITS,
		JOB_INLINED,
		JOB_REVIEW,
		JOB_FINISH
	} kind;
	Profile *profile;
	uint32_t location;
	CodeAddress place;
	uint32_t wait;
	pid_t pid;
	uint32_t id; /* of the visits, or of the module */
	const char *path;
	bool skips_code;
} Job;

struct SymbolizerThread {
	GMutex *lock;
	GThreadPool *thread;
	atomic_uint unfinished; /* jobs */
	GAsyncQueue *finished;
	Symbolizer *symbolizer;
	const SourceMap *source_map;
	GArray *sockets; /* the Job of each that is yet to be looked up */
	int64_t sockets_allowed_ns;
	GHashTable *undescribed; /* Module to the Job that last named a location in it */
	/* What the current profile already has. */
	GHashTable *files;    /* path to id */
	GArray *provisional;  /* the Job of each location in generated code */
	GHashTable *outdated; /* locations; guarded by the lock */
	CodeStore *code;
};

static uint32_t file_id(SymbolizerThread *symbolizer_thread, const Job *job, const char *path)
{
	void *known = NULL;
	if (!path)
		return NO_FILE;
	if (g_hash_table_lookup_extended(symbolizer_thread->files, path, NULL, &known))
		return GPOINTER_TO_UINT(known);
	bool stale = false;
	GBytes *text = source_read(job->place.module, symbolizer_thread->source_map, path, &stale);
	g_autofree char *excuse =
	    text ? NULL : source_excuse(job->place.module, symbolizer_thread->source_map, path);

	g_mutex_lock(symbolizer_thread->lock);
	if (excuse)
		profile_add_note(job->profile, excuse);
	uint32_t id = profile_intern_file(job->profile, path);
	profile_file(job->profile, id)->text = text;
	profile_file(job->profile, id)->stale = stale;
	g_mutex_unlock(symbolizer_thread->lock);
	g_hash_table_insert(symbolizer_thread->files, g_strdup(path), GUINT_TO_POINTER(id));
	return id;
}

static void keep_code(SymbolizerThread *symbolizer_thread, const Job *job, uint32_t function,
                      uint64_t start, uint64_t end)
{
	g_autoptr(KeptCode) code =
	    code_store_read(symbolizer_thread->code, job->place.module, start, end);
	if (!code)
		return;
	const GPtrArray *paths = code->outline->files;
	g_autofree uint32_t *files = g_new0(uint32_t, paths->len);

	for (guint i = 1; i < paths->len; i++)
		files[i] = file_id(symbolizer_thread, job, paths->pdata[i]);
	g_autoptr(GBytes) lines = kept_code_lines(code, files);
	g_mutex_lock(symbolizer_thread->lock);
	kept_code_add(code, job->profile, function, lines);
	g_mutex_unlock(symbolizer_thread->lock);
}

/* Returns whether the name may yet change. */
static bool name_location(SymbolizerThread *symbolizer_thread, const Job *job)
{
	Profile *profile = job->profile;
	Symbol symbol = symbolizer_resolve(symbolizer_thread->symbolizer, job->place);
	g_autofree ProfileFrame *frames = g_new0(ProfileFrame, symbol.frame_count);
	g_autofree uint32_t *declared_in = g_new0(uint32_t, symbol.frame_count);

	for (uint32_t i = 0; i < symbol.frame_count; i++) {
		frames[i].file = file_id(symbolizer_thread, job, symbol.frames[i].file);
		frames[i].line = symbol.frames[i].line;
		declared_in[i] = file_id(symbolizer_thread, job, symbol.frames[i].declared_file);
	}
	g_mutex_lock(symbolizer_thread->lock);
	uint32_t module = profile_location(profile, job->location)->module, function = 0;
	for (uint32_t i = 0; i < symbol.frame_count; i++) {
		ProfileFunction named = { symbol.frames[i].function, module, declared_in[i],
			                      symbol.frames[i].declared_line };
		frames[i].function = function = profile_intern_function(profile, &named);
	}
	if (profile_location(profile, job->location)->frame_count == 0)
		profile_name_location(profile, job->location, frames, symbol.frame_count);
	else if (symbol.frame_count == 1)
		profile_rename_location(profile, job->location, frames);
	g_mutex_unlock(symbolizer_thread->lock);
	if (!job->skips_code)
		keep_code(symbolizer_thread, job, function, symbol.code_start, symbol.code_end);
	return symbol.provisional;
}

static void describe_module(SymbolizerThread *symbolizer_thread, const Job *job)
{
	Profile *profile = job->profile;
	SymbolStatus status = symbolizer_status(symbolizer_thread->symbolizer, job->place.module);

	g_mutex_lock(symbolizer_thread->lock);
	ProfileModule *module =
	    profile_module(profile, profile_location(profile, job->location)->module);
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
	g_mutex_unlock(symbolizer_thread->lock);
}

/* Naming can show that a module is damaged. Asking that after each name would double its cost. */
static void describe_named_modules(SymbolizerThread *symbolizer_thread)
{
	GHashTableIter iterator;
	void *job = NULL;

	g_hash_table_iter_init(&iterator, symbolizer_thread->undescribed);
	while (g_hash_table_iter_next(&iterator, NULL, &job))
		describe_module(symbolizer_thread, job);
	g_hash_table_remove_all(symbolizer_thread->undescribed);
}

static void name_wait(SymbolizerThread *symbolizer_thread, const Job *job, const char *symbol)
{
	if (!symbol)
		return;
	g_mutex_lock(symbolizer_thread->lock);
	profile_wait(job->profile, job->wait)->symbol = profile_string(job->profile, symbol);
	job->profile->revision++;
	g_mutex_unlock(symbolizer_thread->lock);
}

static void name_visits(SymbolizerThread *symbolizer_thread, const Job *job)
{
	uint32_t file = file_id(symbolizer_thread, job, job->path);

	g_mutex_lock(symbolizer_thread->lock);
	profile_visits(job->profile, job->id)->file = file;
	g_mutex_unlock(symbolizer_thread->lock);
}

static void mark_inlined(SymbolizerThread *symbolizer_thread, const Job *job)
{
	g_autoptr(GPtrArray) list =
	    symbolizer_inlined(symbolizer_thread->symbolizer, job->place.module);
	g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);

	for (uint32_t i = 0; i < list->len; i++)
		g_hash_table_add(names, list->pdata[i]);
	g_mutex_lock(symbolizer_thread->lock);
	for (uint32_t id = 0; id < job->profile->probes->len; id++) {
		ProfileProbe *probe = profile_probe(job->profile, id);
		probe->inlined |= probe->module == job->id && g_hash_table_contains(names, probe->name);
	}
	g_mutex_unlock(symbolizer_thread->lock);
}

static void name_sockets(SymbolizerThread *symbolizer_thread)
{
	if (symbolizer_thread->sockets->len == 0 || clock_now() < symbolizer_thread->sockets_allowed_ns)
		return;
	int64_t began = clock_read(CLOCK_THREAD_CPUTIME_ID);
	g_autoptr(Sockets) sockets = sockets_new();

	for (guint i = 0; i < symbolizer_thread->sockets->len; i++) {
		const Job *job = &g_array_index(symbolizer_thread->sockets, Job, i);
		g_mutex_lock(symbolizer_thread->lock);
		const char *name = profile_wait(job->profile, job->wait)->object;
		g_mutex_unlock(symbolizer_thread->lock);
		name_wait(symbolizer_thread, job, sockets_describe(sockets, job->pid, name));
	}
	g_array_set_size(symbolizer_thread->sockets, 0);
	symbolizer_thread->sockets_allowed_ns =
	    clock_now() + (clock_read(CLOCK_THREAD_CPUTIME_ID) - began) * SOCKETS_SHARE;
}

/* Returns whether the location is still worth asking about. */
static bool review_location(SymbolizerThread *symbolizer_thread, const Job *job)
{
	Profile *profile = job->profile;
	Symbol symbol = symbolizer_resolve(symbolizer_thread->symbolizer, job->place);
	const char *name = symbol.frames[0].function, *no_name = job->place.module->path;

	g_mutex_lock(symbolizer_thread->lock);
	const ProfileFrame *frame =
	    profile_frame(profile, profile_location(profile, job->location)->first_frame);
	const char *old_name = profile_function(profile, frame->function)->name;
	bool changed = strcmp(name, old_name) != 0,
	     outdated = changed && strcmp(old_name, no_name) != 0;
	if (outdated)
		g_hash_table_add(symbolizer_thread->outdated, GUINT_TO_POINTER(job->location));
	g_mutex_unlock(symbolizer_thread->lock);
	if (changed && !outdated) {
		name_location(symbolizer_thread, job);
		describe_module(symbolizer_thread, job);
	}
	return !outdated;
}

static void review(SymbolizerThread *symbolizer_thread)
{
	name_sockets(symbolizer_thread);
	for (guint i = symbolizer_thread->provisional->len; i-- > 0;)
		if (!review_location(symbolizer_thread,
		                     &g_array_index(symbolizer_thread->provisional, Job, i)))
			g_array_remove_index_fast(symbolizer_thread->provisional, i);
}

/* Tells how to name generated code only at the end, since its map may come late. */
static void finish(SymbolizerThread *symbolizer_thread)
{
	const Module *advised = NULL;

	symbolizer_thread->sockets_allowed_ns = 0;
	describe_named_modules(symbolizer_thread);
	review(symbolizer_thread);
	for (guint i = 0; i < symbolizer_thread->provisional->len; i++) {
		const Job *job = &g_array_index(symbolizer_thread->provisional, Job, i);
		if (job->place.module == advised)
			continue;
		advised = job->place.module;
		const char *advice =
		    symbolizer_status(symbolizer_thread->symbolizer, job->place.module).advice;
		g_autofree char *note = g_strdup_printf("%s is generated code; %s.", advised->path, advice);
		g_mutex_lock(symbolizer_thread->lock);
		if (*advice)
			profile_add_note(job->profile, note);
		g_mutex_unlock(symbolizer_thread->lock);
	}
	g_array_set_size(symbolizer_thread->provisional, 0);
	g_hash_table_remove_all(symbolizer_thread->outdated);
	g_hash_table_remove_all(symbolizer_thread->files);
	code_store_forget(symbolizer_thread->code);
	g_async_queue_push(symbolizer_thread->finished, symbolizer_thread);
}

static void run_job(void *data, void *context)
{
	g_autofree Job *job = data;
	SymbolizerThread *symbolizer_thread = context;

	if (job->kind == JOB_START) {
		scheduling_make_patient();
	} else if (job->kind == JOB_REVIEW) {
		review(symbolizer_thread);
	} else if (job->kind == JOB_FINISH) {
		finish(symbolizer_thread);
	} else if (job->kind == JOB_VARIABLE) {
		name_wait(symbolizer_thread, job,
		          symbolizer_variable(symbolizer_thread->symbolizer, job->place));
	} else if (job->kind == JOB_VISITS) {
		name_visits(symbolizer_thread, job);
	} else if (job->kind == JOB_INLINED) {
		mark_inlined(symbolizer_thread, job);
	} else if (job->kind == JOB_SOCKET) {
		g_array_append_vals(symbolizer_thread->sockets, job, 1);
		name_sockets(symbolizer_thread);
	} else {
		if (name_location(symbolizer_thread, job))
			g_array_append_vals(symbolizer_thread->provisional, job, 1);
		g_hash_table_insert(symbolizer_thread->undescribed, job->place.module,
		                    g_memdup2(job, sizeof *job));
	}
	if (--symbolizer_thread->unfinished == 0)
		describe_named_modules(symbolizer_thread);
}

static void push(SymbolizerThread *symbolizer_thread, Job job)
{
	symbolizer_thread->unfinished++;
	g_thread_pool_push(symbolizer_thread->thread, g_memdup2(&job, sizeof job), NULL);
}

SymbolizerThread *symbolizer_thread_new(const RecordOptions *options, GMutex *lock)
{
	SymbolizerThread *symbolizer_thread = g_new0(SymbolizerThread, 1);

	symbolizer_thread->lock = lock;
	symbolizer_thread->symbolizer = symbolizer_new(&options->symbols);
	symbolizer_thread->source_map = options->source_map;
	symbolizer_thread->finished = g_async_queue_new();
	symbolizer_thread->files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	symbolizer_thread->code = code_store_new(symbolizer_thread->symbolizer);
	symbolizer_thread->provisional = g_array_new(FALSE, FALSE, sizeof(Job));
	symbolizer_thread->sockets = g_array_new(FALSE, FALSE, sizeof(Job));
	symbolizer_thread->outdated = g_hash_table_new(NULL, NULL);
	symbolizer_thread->undescribed = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	symbolizer_thread->thread = g_thread_pool_new(run_job, symbolizer_thread, 1, TRUE, NULL);
	push(symbolizer_thread, (Job){ .kind = JOB_START });
	return symbolizer_thread;
}

void symbolizer_thread_free(SymbolizerThread *symbolizer_thread)
{
	if (!symbolizer_thread)
		return;
	g_thread_pool_free(symbolizer_thread->thread, FALSE, TRUE);
	symbolizer_free(symbolizer_thread->symbolizer);
	g_async_queue_unref(symbolizer_thread->finished);
	g_hash_table_unref(symbolizer_thread->files);
	code_store_free(symbolizer_thread->code);
	g_hash_table_unref(symbolizer_thread->outdated);
	g_hash_table_unref(symbolizer_thread->undescribed);
	g_array_unref(symbolizer_thread->provisional);
	g_array_unref(symbolizer_thread->sockets);
	g_free(symbolizer_thread);
}

void symbolizer_thread_add(SymbolizerThread *symbolizer_thread, Profile *profile, uint32_t location,
                           CodeAddress place)
{
	push(symbolizer_thread, (Job){ JOB_NAME, profile, location, .place = place });
}

void symbolizer_thread_add_entry(SymbolizerThread *symbolizer_thread, Profile *profile,
                                 uint32_t location, CodeAddress place)
{
	push(symbolizer_thread,
	     (Job){ JOB_NAME, profile, location, .place = place, .skips_code = true });
}

void symbolizer_thread_add_variable(SymbolizerThread *symbolizer_thread, Profile *profile,
                                    uint32_t wait, CodeAddress place)
{
	push(symbolizer_thread, (Job){ JOB_VARIABLE, profile, .place = place, .wait = wait });
}

void symbolizer_thread_add_socket(SymbolizerThread *symbolizer_thread, Profile *profile,
                                  uint32_t wait, pid_t pid)
{
	push(symbolizer_thread, (Job){ JOB_SOCKET, profile, .wait = wait, .pid = pid });
}

void symbolizer_thread_add_visits(SymbolizerThread *symbolizer_thread, Profile *profile,
                                  uint32_t visits, Module *module, const char *path)
{
	push(symbolizer_thread,
	     (Job){ JOB_VISITS, profile, .place.module = module, .id = visits, .path = path });
}

void symbolizer_thread_mark_inlined(SymbolizerThread *symbolizer_thread, Profile *profile,
                                    Module *module, uint32_t id)
{
	push(symbolizer_thread, (Job){ JOB_INLINED, profile, .place.module = module, .id = id });
}

void symbolizer_thread_review(SymbolizerThread *symbolizer_thread)
{
	if (g_thread_pool_unprocessed(symbolizer_thread->thread) == 0)
		push(symbolizer_thread, (Job){ .kind = JOB_REVIEW });
}

bool symbolizer_thread_is_outdated(const SymbolizerThread *symbolizer_thread, uint32_t location)
{
	return g_hash_table_contains(symbolizer_thread->outdated, GUINT_TO_POINTER(location));
}

void symbolizer_thread_finish(SymbolizerThread *symbolizer_thread)
{
	push(symbolizer_thread, (Job){ .kind = JOB_FINISH });
	g_async_queue_pop(symbolizer_thread->finished);
}
