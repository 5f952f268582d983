#include "record/namer.h"

#include <stdatomic.h>

#include "os/clock.h"
#include "os/scheduling.h"
#include "record/code_keeper.h"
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

struct Namer {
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
	CodeKeeper *code;
};

static uint32_t file_id(Namer *namer, const Job *job, const char *path)
{
	void *known = NULL;
	if (!path)
		return NO_FILE;
	if (g_hash_table_lookup_extended(namer->files, path, NULL, &known))
		return GPOINTER_TO_UINT(known);
	bool stale = false;
	GBytes *text = source_read(job->place.module, namer->source_map, path, &stale);
	g_autofree char *excuse =
	    text ? NULL : source_excuse(job->place.module, namer->source_map, path);

	g_mutex_lock(namer->lock);
	if (excuse)
		profile_add_note(job->profile, excuse);
	uint32_t id = profile_intern_file(job->profile, path);
	profile_file(job->profile, id)->text = text;
	profile_file(job->profile, id)->stale = stale;
	g_mutex_unlock(namer->lock);
	g_hash_table_insert(namer->files, g_strdup(path), GUINT_TO_POINTER(id));
	return id;
}

static void keep_code(Namer *namer, const Job *job, uint32_t function, uint64_t start, uint64_t end)
{
	g_autoptr(KeptCode) code = code_keeper_read(namer->code, job->place.module, start, end);
	if (!code)
		return;
	const GPtrArray *paths = code->outline->files;
	g_autofree uint32_t *files = g_new0(uint32_t, paths->len);

	for (guint i = 1; i < paths->len; i++)
		files[i] = file_id(namer, job, paths->pdata[i]);
	g_autoptr(GBytes) lines = kept_code_lines(code, files);
	g_mutex_lock(namer->lock);
	kept_code_add(code, job->profile, function, lines);
	g_mutex_unlock(namer->lock);
}

/* Returns whether the name may yet change. */
static bool name_location(Namer *namer, const Job *job)
{
	Profile *profile = job->profile;
	Symbol symbol = symbolizer_resolve(namer->symbolizer, job->place);
	g_autofree ProfileFrame *frames = g_new0(ProfileFrame, symbol.frame_count);
	g_autofree uint32_t *declared_in = g_new0(uint32_t, symbol.frame_count);

	for (uint32_t i = 0; i < symbol.frame_count; i++) {
		frames[i].file = file_id(namer, job, symbol.frames[i].file);
		frames[i].line = symbol.frames[i].line;
		declared_in[i] = file_id(namer, job, symbol.frames[i].declared_file);
	}
	g_mutex_lock(namer->lock);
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
	g_mutex_unlock(namer->lock);
	if (!job->skips_code)
		keep_code(namer, job, function, symbol.code_start, symbol.code_end);
	return symbol.provisional;
}

static void describe_module(Namer *namer, const Job *job)
{
	Profile *profile = job->profile;
	SymbolStatus status = symbolizer_status(namer->symbolizer, job->place.module);

	g_mutex_lock(namer->lock);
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
	g_mutex_unlock(namer->lock);
}

/* Naming can show that a module is damaged. Asking that after each name would double its cost. */
static void describe_named_modules(Namer *namer)
{
	GHashTableIter iterator;
	void *job = NULL;

	g_hash_table_iter_init(&iterator, namer->undescribed);
	while (g_hash_table_iter_next(&iterator, NULL, &job))
		describe_module(namer, job);
	g_hash_table_remove_all(namer->undescribed);
}

static void name_wait(Namer *namer, const Job *job, const char *symbol)
{
	if (!symbol)
		return;
	g_mutex_lock(namer->lock);
	profile_wait(job->profile, job->wait)->symbol = profile_string(job->profile, symbol);
	job->profile->revision++;
	g_mutex_unlock(namer->lock);
}

static void name_visits(Namer *namer, const Job *job)
{
	uint32_t file = file_id(namer, job, job->path);

	g_mutex_lock(namer->lock);
	profile_visits(job->profile, job->id)->file = file;
	g_mutex_unlock(namer->lock);
}

static void mark_inlined(Namer *namer, const Job *job)
{
	g_autoptr(GPtrArray) list = symbolizer_inlined(namer->symbolizer, job->place.module);
	g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);

	for (uint32_t i = 0; i < list->len; i++)
		g_hash_table_add(names, list->pdata[i]);
	g_mutex_lock(namer->lock);
	for (uint32_t id = 0; id < job->profile->probes->len; id++) {
		ProfileProbe *probe = profile_probe(job->profile, id);
		probe->inlined |= probe->module == job->id && g_hash_table_contains(names, probe->name);
	}
	g_mutex_unlock(namer->lock);
}

static void name_sockets(Namer *namer)
{
	if (namer->sockets->len == 0 || clock_now() < namer->sockets_allowed_ns)
		return;
	int64_t began = clock_read(CLOCK_THREAD_CPUTIME_ID);
	g_autoptr(Sockets) sockets = sockets_new();

	for (guint i = 0; i < namer->sockets->len; i++) {
		const Job *job = &g_array_index(namer->sockets, Job, i);
		g_mutex_lock(namer->lock);
		const char *name = profile_wait(job->profile, job->wait)->object;
		g_mutex_unlock(namer->lock);
		name_wait(namer, job, sockets_describe(sockets, job->pid, name));
	}
	g_array_set_size(namer->sockets, 0);
	namer->sockets_allowed_ns =
	    clock_now() + (clock_read(CLOCK_THREAD_CPUTIME_ID) - began) * SOCKETS_SHARE;
}

/* Returns whether the location is still worth asking about. */
static bool review_location(Namer *namer, const Job *job)
{
	Profile *profile = job->profile;
	Symbol symbol = symbolizer_resolve(namer->symbolizer, job->place);
	const char *name = symbol.frames[0].function, *no_name = job->place.module->path;

	g_mutex_lock(namer->lock);
	const ProfileFrame *frame =
	    profile_frame(profile, profile_location(profile, job->location)->first_frame);
	const char *old_name = profile_function(profile, frame->function)->name;
	bool changed = strcmp(name, old_name) != 0,
	     outdated = changed && strcmp(old_name, no_name) != 0;
	if (outdated)
		g_hash_table_add(namer->outdated, GUINT_TO_POINTER(job->location));
	g_mutex_unlock(namer->lock);
	if (changed && !outdated) {
		name_location(namer, job);
		describe_module(namer, job);
	}
	return !outdated;
}

static void review(Namer *namer)
{
	name_sockets(namer);
	for (guint i = namer->provisional->len; i-- > 0;)
		if (!review_location(namer, &g_array_index(namer->provisional, Job, i)))
			g_array_remove_index_fast(namer->provisional, i);
}

/* Tells how to name generated code only at the end, since its map may come late. */
static void finish(Namer *namer)
{
	const Module *advised = NULL;

	namer->sockets_allowed_ns = 0;
	describe_named_modules(namer);
	review(namer);
	for (guint i = 0; i < namer->provisional->len; i++) {
		const Job *job = &g_array_index(namer->provisional, Job, i);
		if (job->place.module == advised)
			continue;
		advised = job->place.module;
		const char *advice = symbolizer_status(namer->symbolizer, job->place.module).advice;
		g_autofree char *note = g_strdup_printf("%s is generated code; %s.", advised->path, advice);
		g_mutex_lock(namer->lock);
		if (*advice)
			profile_add_note(job->profile, note);
		g_mutex_unlock(namer->lock);
	}
	g_array_set_size(namer->provisional, 0);
	g_hash_table_remove_all(namer->outdated);
	g_hash_table_remove_all(namer->files);
	code_keeper_forget(namer->code);
	g_async_queue_push(namer->finished, namer);
}

static void run_job(void *data, void *context)
{
	g_autofree Job *job = data;
	Namer *namer = context;

	if (job->kind == JOB_START) {
		scheduling_make_patient();
	} else if (job->kind == JOB_REVIEW) {
		review(namer);
	} else if (job->kind == JOB_FINISH) {
		finish(namer);
	} else if (job->kind == JOB_VARIABLE) {
		name_wait(namer, job, symbolizer_variable(namer->symbolizer, job->place));
	} else if (job->kind == JOB_VISITS) {
		name_visits(namer, job);
	} else if (job->kind == JOB_INLINED) {
		mark_inlined(namer, job);
	} else if (job->kind == JOB_SOCKET) {
		g_array_append_vals(namer->sockets, job, 1);
		name_sockets(namer);
	} else {
		if (name_location(namer, job))
			g_array_append_vals(namer->provisional, job, 1);
		g_hash_table_insert(namer->undescribed, job->place.module, g_memdup2(job, sizeof *job));
	}
	if (--namer->unfinished == 0)
		describe_named_modules(namer);
}

static void push(Namer *namer, Job job)
{
	namer->unfinished++;
	g_thread_pool_push(namer->thread, g_memdup2(&job, sizeof job), NULL);
}

Namer *namer_new(const RecordOptions *options, GMutex *lock)
{
	Namer *namer = g_new0(Namer, 1);

	namer->lock = lock;
	namer->symbolizer = symbolizer_new(&options->symbols);
	namer->source_map = options->source_map;
	namer->finished = g_async_queue_new();
	namer->files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	namer->code = code_keeper_new(namer->symbolizer);
	namer->provisional = g_array_new(FALSE, FALSE, sizeof(Job));
	namer->sockets = g_array_new(FALSE, FALSE, sizeof(Job));
	namer->outdated = g_hash_table_new(NULL, NULL);
	namer->undescribed = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	namer->thread = g_thread_pool_new(run_job, namer, 1, TRUE, NULL);
	push(namer, (Job){ .kind = JOB_START });
	return namer;
}

void namer_free(Namer *namer)
{
	if (!namer)
		return;
	g_thread_pool_free(namer->thread, FALSE, TRUE);
	symbolizer_free(namer->symbolizer);
	g_async_queue_unref(namer->finished);
	g_hash_table_unref(namer->files);
	code_keeper_free(namer->code);
	g_hash_table_unref(namer->outdated);
	g_hash_table_unref(namer->undescribed);
	g_array_unref(namer->provisional);
	g_array_unref(namer->sockets);
	g_free(namer);
}

void namer_add(Namer *namer, Profile *profile, uint32_t location, CodeAddress place)
{
	push(namer, (Job){ JOB_NAME, profile, location, .place = place });
}

void namer_add_entry(Namer *namer, Profile *profile, uint32_t location, CodeAddress place)
{
	push(namer, (Job){ JOB_NAME, profile, location, .place = place, .skips_code = true });
}

void namer_add_variable(Namer *namer, Profile *profile, uint32_t wait, CodeAddress place)
{
	push(namer, (Job){ JOB_VARIABLE, profile, .place = place, .wait = wait });
}

void namer_add_socket(Namer *namer, Profile *profile, uint32_t wait, pid_t pid)
{
	push(namer, (Job){ JOB_SOCKET, profile, .wait = wait, .pid = pid });
}

void namer_add_visits(Namer *namer, Profile *profile, uint32_t visits, Module *module,
                      const char *path)
{
	push(namer, (Job){ JOB_VISITS, profile, .place.module = module, .id = visits, .path = path });
}

void namer_mark_inlined(Namer *namer, Profile *profile, Module *module, uint32_t id)
{
	push(namer, (Job){ JOB_INLINED, profile, .place.module = module, .id = id });
}

void namer_review(Namer *namer)
{
	if (g_thread_pool_unprocessed(namer->thread) == 0)
		push(namer, (Job){ .kind = JOB_REVIEW });
}

bool namer_is_outdated(const Namer *namer, uint32_t location)
{
	return g_hash_table_contains(namer->outdated, GUINT_TO_POINTER(location));
}

void namer_finish(Namer *namer)
{
	push(namer, (Job){ .kind = JOB_FINISH });
	g_async_queue_pop(namer->finished);
}
