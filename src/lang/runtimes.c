#include "lang/runtimes.h"

#include <stdatomic.h>

#include "lang/table.h"

enum { LANGUAGE_COUNT = G_N_ELEMENTS(languages) };

/* One language's runtime in one process. Reference-counted. */
typedef struct {
	const Language *language;
	CodeMapping code;
	void *state;            /* NULL if it cannot be read */
	Gc *gc;                 /* likewise */
	GHashTable *type_names; /* by type; may be NULL */
	int64_t named_since_us;
	GMutex weaving;     /* the planner of probes weaves too */
	atomic_int samples; /* how many RuntimeSamples that have it may still read memory */
} Runtime;

struct Runtimes {
	Runtime *of[LANGUAGE_COUNT];
};

struct RuntimeSample {
	Runtime *runtimes[LANGUAGE_COUNT];
	void *captured[LANGUAGE_COUNT];
	bool is_done_reading;
};

static Runtime *runtime_open(const Language *language, const RuntimeHost *host,
                             const CodeMapping *code)
{
	Runtime runtime = { language, *code, .state = language->open(host, code) };

	if (runtime.state && language->gc) {
		runtime.gc =
		    gc_new(language->gc, code, module_set_transition(host->modules, TRANSITION_GC));
		if (!language->gc->find(runtime.gc, runtime.state, host->maps)) {
			g_clear_pointer(&runtime.gc, gc_unref);
			g_ptr_array_add(host->notes, (void *)(uintptr_t)language->gc->if_unknown);
		}
	}
	Runtime *opened = g_atomic_rc_box_dup(sizeof runtime, &runtime);

	g_mutex_init(&opened->weaving);
	return opened;
}

static void runtime_clear(void *data)
{
	Runtime *runtime = data;

	if (runtime->state)
		runtime->language->close(runtime->state);
	g_clear_pointer(&runtime->type_names, g_hash_table_unref);
	gc_unref(runtime->gc);
	g_mutex_clear(&runtime->weaving);
}

static void runtime_unref(Runtime *runtime)
{
	if (runtime)
		g_atomic_rc_box_release_full(runtime, runtime_clear);
}

/* A bit for each language whose runtime the module holds. */
static uint32_t languages_in(Module *module)
{
	for (size_t i = 0; module->elf && !module->languages_searched && i < LANGUAGE_COUNT; i++)
		module->languages |= (uint32_t)languages[i]->is_in(module) << i;
	module->languages_searched = true;
	return module->languages;
}

static const CodeMapping *find_code(const Maps *maps, size_t language)
{
	for (guint i = 0; i < maps->code->len; i++) {
		const CodeMapping *code = &g_array_index(maps->code, CodeMapping, i);
		if (languages_in(code->module) >> language & 1)
			return code;
	}
	return NULL;
}

static void open_and_close(Runtimes **runtimes, const RuntimeHost *host)
{
	for (size_t i = 0; i < LANGUAGE_COUNT; i++) {
		const CodeMapping *code = find_code(host->maps, i);
		if (!code && !*runtimes)
			continue;
		*runtimes = *runtimes ? *runtimes : g_new0(Runtimes, 1);
		Runtime **runtime = &(*runtimes)->of[i];

		if (*runtime && code && (*runtime)->code.module == code->module &&
		    (*runtime)->code.bias == code->bias)
			continue;
		g_clear_pointer(runtime, runtime_unref);
		if (code)
			*runtime = runtime_open(languages[i], host, code);
	}
}

void runtimes_free(Runtimes *runtimes)
{
	for (size_t i = 0; runtimes && i < LANGUAGE_COUNT; i++)
		runtime_unref(runtimes->of[i]);
	g_free(runtimes);
}

/* NULL unless the process has that language's runtime, and it can be read. */
static const Runtime *readable(const Runtimes *runtimes, size_t language)
{
	const Runtime *runtime = runtimes ? runtimes->of[language] : NULL;

	return runtime && runtime->state ? runtime : NULL;
}

void runtimes_update(Runtimes **runtimes, const RuntimeHost *host)
{
	open_and_close(runtimes, host);
	for (size_t i = 0; i < LANGUAGE_COUNT; i++) {
		const Runtime *runtime = readable(*runtimes, i);
		if (runtime && runtime->language->follow_maps)
			runtime->language->follow_maps(runtime->state, host);
	}
}

bool runtimes_need_memory(const Runtimes *runtimes)
{
	for (size_t i = 0; i < LANGUAGE_COUNT; i++) {
		const Runtime *runtime = readable(runtimes, i);
		if (runtime && runtime->language->weaves_from_memory && runtime->samples > 0)
			return true;
	}
	return false;
}

GlobalLock runtimes_find_awaited_lock(const Runtimes *runtimes, pid_t tid, uint64_t futex)
{
	GlobalLock lock = { 0 };

	for (size_t i = 0; !lock.address && i < LANGUAGE_COUNT; i++) {
		const Runtime *runtime = readable(runtimes, i);
		if (runtime && runtime->language->find_awaited_lock)
			lock = runtime->language->find_awaited_lock(runtime->state, tid, futex);
	}
	return lock;
}

uint64_t runtimes_find_held_lock(const Runtimes *runtimes, pid_t tid, uint64_t thread_pointer)
{
	uint64_t address = 0;

	for (size_t i = 0; !address && i < LANGUAGE_COUNT; i++) {
		const Runtime *runtime = readable(runtimes, i);
		if (runtime && runtime->language->find_held_lock)
			address = runtime->language->find_held_lock(runtime->state, tid, thread_pointer);
	}
	return address;
}

char *runtimes_name_thread(const Runtimes *runtimes, pid_t tid, uint64_t thread_pointer)
{
	char *name = NULL;

	for (size_t i = 0; !name && i < LANGUAGE_COUNT; i++) {
		const Runtime *runtime = readable(runtimes, i);
		if (runtime && runtime->language->name_thread)
			name = runtime->language->name_thread(runtime->state, tid, thread_pointer);
	}
	return name;
}

/* Names are kept for a second only, since a type can be unloaded and its address used again. */
static const char *name_type(Runtime *runtime, pid_t tid, uint64_t type)
{
	int64_t now_us = g_get_monotonic_time();

	if (!runtime->type_names || now_us - runtime->named_since_us > G_USEC_PER_SEC) {
		g_clear_pointer(&runtime->type_names, g_hash_table_unref);
		runtime->type_names = g_hash_table_new(NULL, NULL);
		runtime->named_since_us = now_us;
	}
	const char *name = g_hash_table_lookup(runtime->type_names, GSIZE_TO_POINTER(type));
	g_autofree char *fresh = name ? NULL : runtime->language->name_type(tid, type);

	if (fresh)
		g_hash_table_insert(runtime->type_names, GSIZE_TO_POINTER(type),
		                    (void *)(uintptr_t)(name = g_intern_string(fresh)));
	return name;
}

const char *runtimes_name_type(const Runtimes *runtimes, pid_t tid, uint64_t type)
{
	const char *name = NULL;

	for (size_t i = 0; runtimes && !name && i < LANGUAGE_COUNT; i++)
		if (runtimes->of[i] && runtimes->of[i]->language->name_type)
			name = name_type(runtimes->of[i], tid, type);
	return name;
}

TaskLayout runtimes_find_task_layout(const Runtimes *runtimes, pid_t tid, const Maps *maps)
{
	TaskLayout tasks = { 0 };

	for (size_t i = 0; !tasks.task_at && i < LANGUAGE_COUNT; i++) {
		const Runtime *runtime = readable(runtimes, i);
		if (runtime && runtime->language->find_task_layout)
			tasks = runtime->language->find_task_layout(runtime->state, tid, maps);
	}
	return tasks;
}

bool runtimes_have_safepoint(const Runtimes *runtimes, pid_t tid, const Maps *maps,
                             uint64_t address)
{
	for (size_t i = 0; i < LANGUAGE_COUNT; i++) {
		const Runtime *runtime = readable(runtimes, i);
		if (runtime && runtime->language->is_safepoint &&
		    runtime->language->is_safepoint(tid, maps, address))
			return true;
	}
	return false;
}

bool runtimes_switch_stacks(const Runtimes *runtimes)
{
	for (size_t i = 0; i < LANGUAGE_COUNT; i++)
		if (readable(runtimes, i) && languages[i]->find_stacks)
			return true;
	return false;
}

bool runtimes_find_stacks(const Runtimes *runtimes, const StillThread *thread, ThreadStacks *stacks)
{
	for (size_t i = 0; i < LANGUAGE_COUNT; i++) {
		const Runtime *runtime = readable(runtimes, i);
		if (runtime && runtime->language->find_stacks &&
		    runtime->language->find_stacks(runtime->state, thread, stacks))
			return true;
	}
	return false;
}

const Compiler *runtimes_find_compiler(const Module *module, CompilerPart *part)
{
	*part = PART_NONE;
	for (size_t i = 0; i < LANGUAGE_COUNT; i++)
		if (languages[i]->compiler && (*part = languages[i]->compiler->part_of(module)))
			return languages[i]->compiler;
	return NULL;
}

void *runtimes_open_compiler(const Maps *maps, const Compiler **compiler)
{
	void *reader = NULL;

	for (size_t i = 0; !reader && i < LANGUAGE_COUNT; i++)
		if ((*compiler = languages[i]->compiler))
			reader = (*compiler)->open(maps);
	return reader;
}

const char *runtimes_probe_refusal(Module *module)
{
	for (size_t i = 0; i < LANGUAGE_COUNT; i++)
		if (languages[i]->probe_refusal && languages[i]->is_in(module))
			return languages[i]->probe_refusal;
	return NULL;
}

bool runtimes_need_stops(const Runtimes *runtimes, pid_t tid, uint64_t thread_pointer)
{
	for (size_t i = 0; i < LANGUAGE_COUNT; i++) {
		const Runtime *runtime = readable(runtimes, i);
		if (runtime && runtime->language->needs_stops &&
		    runtime->language->needs_stops(runtime->state, tid, thread_pointer))
			return true;
	}
	return false;
}

void runtimes_prepare(const Runtimes *runtimes, pid_t tid, uint64_t thread_pointer)
{
	for (size_t i = 0; i < LANGUAGE_COUNT; i++) {
		const Runtime *runtime = readable(runtimes, i);
		if (runtime && runtime->language->prepare)
			runtime->language->prepare(runtime->state, tid, thread_pointer);
	}
}

const TaskReader *runtimes_task_reader(const Runtimes *runtimes, void **state)
{
	for (size_t i = 0; i < LANGUAGE_COUNT; i++) {
		const Runtime *runtime = readable(runtimes, i);
		if (runtime && runtime->language->tasks) {
			*state = runtime->state;
			return runtime->language->tasks;
		}
	}
	return NULL;
}

RuntimeSample *runtimes_capture(const Runtimes *runtimes, const StillThread *thread)
{
	if (!runtimes)
		return NULL;
	RuntimeSample *sample = g_new0(RuntimeSample, 1);

	for (size_t i = 0; i < LANGUAGE_COUNT; i++) {
		Runtime *runtime = runtimes->of[i];
		if (!runtime || !runtime->state)
			continue;
		sample->runtimes[i] = g_atomic_rc_box_acquire(runtime);
		runtime->samples++;
		if (thread && runtime->language->capture)
			sample->captured[i] = runtime->language->capture(runtime->state, thread);
	}
	return sample;
}

CopyGuide runtimes_guide_copies(const Runtimes *runtimes, pid_t tid)
{
	for (size_t i = 0; i < LANGUAGE_COUNT; i++) {
		const Runtime *runtime = readable(runtimes, i);
		if (runtime && runtime->language->guide_copies)
			return runtime->language->guide_copies(runtime->state, tid);
	}
	return (CopyGuide){ 0 };
}

RuntimeSample *runtimes_read_copy(const Runtimes *runtimes, pid_t tid, ByteReader copy)
{
	RuntimeSample *sample = runtimes_capture(runtimes, NULL);

	for (size_t i = 0; sample && byte_reader_left(&copy) > 0 && i < LANGUAGE_COUNT; i++) {
		const Runtime *runtime = sample->runtimes[i];
		if (runtime && runtime->language->read_copy)
			sample->captured[i] = runtime->language->read_copy(runtime->state, tid, copy);
	}
	return sample;
}

void runtime_sample_end_reading(RuntimeSample *sample)
{
	if (!sample || sample->is_done_reading)
		return;
	sample->is_done_reading = true;
	for (size_t i = 0; i < LANGUAGE_COUNT; i++)
		if (sample->runtimes[i])
			sample->runtimes[i]->samples--;
}

void runtime_sample_free(RuntimeSample *sample)
{
	runtime_sample_end_reading(sample);
	for (size_t i = 0; sample && i < LANGUAGE_COUNT; i++) {
		if (sample->captured[i])
			sample->runtimes[i]->language->free_capture(sample->captured[i]);
		runtime_unref(sample->runtimes[i]);
	}
	g_free(sample);
}

static void weave(Runtime *runtime, const void *captured, CallChain *chain)
{
	g_mutex_lock(&runtime->weaving);
	runtime->language->weave(runtime->state, captured, chain);
	g_mutex_unlock(&runtime->weaving);
}

void runtime_sample_finish(RuntimeSample *sample)
{
	for (size_t i = 0; sample && i < LANGUAGE_COUNT; i++) {
		const Runtime *runtime = sample->runtimes[i];
		if (sample->captured[i] && runtime->language->finish_capture)
			runtime->language->finish_capture(runtime->state, sample->captured[i]);
	}
}

void runtime_sample_weave(const RuntimeSample *sample, CallChain *chain)
{
	for (size_t i = 0; sample && i < LANGUAGE_COUNT; i++)
		if (sample->runtimes[i] && sample->runtimes[i]->language->weave)
			weave(sample->runtimes[i], sample->captured[i], chain);
}

CodeAddress runtime_sample_name_code(const RuntimeSample *sample, CodeAddress place)
{
	CallChain *chain = call_chain_new_in(place.module);

	call_chain_at(chain, 0)->place = place;
	for (size_t i = 0; sample && i < LANGUAGE_COUNT; i++)
		if (sample->runtimes[i] && sample->runtimes[i]->language->compiler)
			weave(sample->runtimes[i], NULL, chain);
	place = call_chain_at(chain, 0)->place;
	call_chain_free(chain);
	return place;
}

const char *runtime_sample_name_wait(const RuntimeSample *sample, const CallChain *chain)
{
	const char *name = NULL;

	for (size_t i = 0; sample && !name && i < LANGUAGE_COUNT; i++) {
		const Runtime *runtime = sample->runtimes[i];
		if (runtime && runtime->language->name_wait)
			name = runtime->language->name_wait(runtime->state, chain);
	}
	return name;
}

void runtime_sample_mark_gc(const RuntimeSample *sample, CallChain *chain, bool is_asleep)
{
	for (size_t i = 0; sample && i < LANGUAGE_COUNT; i++)
		if (sample->runtimes[i] && sample->runtimes[i]->gc)
			gc_mark_chain(sample->runtimes[i]->gc, chain, is_asleep);
}

Gc *runtimes_next_gc(const Runtimes *runtimes, size_t *next)
{
	while (*next < LANGUAGE_COUNT) {
		const Runtime *runtime = readable(runtimes, (*next)++);
		if (runtime && runtime->gc)
			return runtime->gc;
	}
	return NULL;
}
