#include "record/namer.h"

#include "record/source.h"
#include "trace/preempt.h"

enum { CODE_MAX_BYTES = 1 << 20 };

typedef struct {
	Profile *profile; /* NULL asks for an answer on `finished` */
	uint32_t location;
	CodeAddress place;
} Job;

struct Namer {
	GMutex *lock;
	GThreadPool *thread;
	GAsyncQueue *finished;
	Symbolizer *symbolizer;
	const SourceMap *source_map;
	/* What the current profile already has. */
	GHashTable *files; /* path to id */
	GHashTable *code;  /* "module:address" */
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

	g_mutex_lock(namer->lock);
	uint32_t id = profile_intern_file(job->profile, path);
	profile_file(job->profile, id)->text = text;
	profile_file(job->profile, id)->stale = stale;
	g_mutex_unlock(namer->lock);
	g_hash_table_insert(namer->files, g_strdup(path), GUINT_TO_POINTER(id));
	return id;
}

/* NULL unless this piece of code is new to the profile. */
static GBytes *new_code(Namer *namer, const Module *module, const Symbol *symbol)
{
	uint64_t size = symbol->code_end - symbol->code_start;

	if (!module->elf || size == 0 || size > CODE_MAX_BYTES ||
	    !g_hash_table_add(namer->code, g_strdup_printf("%u:%" G_GINT64_MODIFIER "x", module->index,
	                                                   symbol->code_start)))
		return NULL;
	return elf_file_image(module->elf, symbol->code_start, size);
}

static void name_location(Namer *namer, const Job *job)
{
	Profile *profile = job->profile;
	Symbol symbol = symbolizer_resolve(namer->symbolizer, job->place);
	g_autofree ProfileFrame *frames = g_new0(ProfileFrame, symbol.frame_count);
	g_autofree uint32_t *declared_in = g_new0(uint32_t, symbol.frame_count);
	g_autoptr(GBytes) code = new_code(namer, job->place.module, &symbol);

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
	profile_name_location(profile, job->location, frames, symbol.frame_count);
	if (code)
		profile_add_code(profile, function, symbol.code_start, code);
	g_mutex_unlock(namer->lock);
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

static void run_job(void *data, void *context)
{
	g_autofree Job *job = data;
	Namer *namer = context;

	preempt_make_patient();
	if (job->profile) {
		name_location(namer, job);
		describe_module(namer, job);
	} else {
		g_hash_table_remove_all(namer->files);
		g_hash_table_remove_all(namer->code);
		g_async_queue_push(namer->finished, namer);
	}
}

Namer *namer_new(const RecordOptions *options, GMutex *lock)
{
	Namer *namer = g_new0(Namer, 1);

	namer->lock = lock;
	namer->symbolizer = symbolizer_new(&options->symbols);
	namer->source_map = options->source_map;
	namer->finished = g_async_queue_new();
	namer->files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	namer->code = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	namer->thread = g_thread_pool_new(run_job, namer, 1, TRUE, NULL);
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
	g_hash_table_unref(namer->code);
	g_free(namer);
}

void namer_add(Namer *namer, Profile *profile, uint32_t location, CodeAddress place)
{
	Job job = { profile, location, place };

	g_thread_pool_push(namer->thread, g_memdup2(&job, sizeof job), NULL);
}

void namer_finish(Namer *namer)
{
	g_thread_pool_push(namer->thread, g_new0(Job, 1), NULL);
	g_async_queue_pop(namer->finished);
}
