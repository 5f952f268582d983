#include "lang/python/threads.h"

#include "arch/tcb.h"
#include "lang/python/prologue.h"

enum {
	STEPS_MOST = 1 << 15,
	KNOWN_MOST = 1 << 15,
	STATES_MOST = 8,   /* of one thread */
	NEWEST_STATES = 8, /* a search that gets beyond these notes all states, for other threads */
};

typedef struct {
	uint64_t state; /* the last that it was found with, or 0 */
	GArray *plan;
} KnownThread;

struct PyThreads {
	uint64_t runtime;
	uint64_t code_start, code_end; /* of all the interpreter's machine code */
	PyPrologue prologue;
	PyReader *reader;
	PyCodeCache *codes;
	GHashTable *known; /* KnownThread, by pthread_t, which is the thread pointer */
};

static void known_thread_free(void *data)
{
	g_array_unref(((KnownThread *)data)->plan);
	g_free(data);
}

PyThreads *py_threads_new(const PyLayout *layout, uint64_t runtime, const CodeMapping *code)
{
	const ElfFile *file = code->module->elf;
	PyThreads threads = { runtime,
		                  code->start,
		                  code->end,
		                  py_prologue_find(layout, code),
		                  py_reader_new(layout),
		                  py_code_cache_new(),
		                  g_hash_table_new_full(NULL, NULL, NULL, known_thread_free) };

	/* `code` is only the first mapping. BOLT puts the hot functions into another. */
	for (size_t i = 0; i < file->segment_count; i++)
		if (file->segments[i].p_type == PT_LOAD && file->segments[i].p_flags & PF_X)
			threads.code_end = MAX(threads.code_end, code->bias + file->segments[i].p_vaddr +
			                                             file->segments[i].p_memsz);
	return g_memdup2(&threads, sizeof threads);
}

void py_threads_free(PyThreads *threads)
{
	if (!threads)
		return;
	py_reader_free(threads->reader);
	py_code_cache_free(threads->codes);
	g_hash_table_unref(threads->known);
	g_free(threads);
}

bool py_state_cursor_next(PyStateCursor *cursor, PyReader *reader)
{
	const PyLayout *layout = reader->layout;

	if (cursor->state)
		cursor->state = py_read_word(reader, cursor->state + layout->thread.next);
	while (++cursor->steps < STEPS_MOST) {
		if (cursor->state)
			return true;
		cursor->interpreter = py_read_word(
		    reader, cursor->interpreter ? cursor->interpreter + layout->interpreter.next
		                                : cursor->runtime + layout->runtime.interpreters);
		if (!cursor->interpreter)
			break;
		cursor->state = py_read_word(reader, cursor->interpreter + layout->interpreter.threads);
	}
	return false;
}

static KnownThread *know_thread(PyThreads *threads, uint64_t pthread)
{
	KnownThread *known = g_hash_table_lookup(threads->known, GSIZE_TO_POINTER(pthread));

	if (!known) {
		known = g_memdup2(&(KnownThread){ .plan = py_read_plan_new() }, sizeof *known);
		g_hash_table_insert(threads->known, GSIZE_TO_POINTER(pthread), known);
	}
	return known;
}

/* The thread that a state has frames of, or 0. Until it has any, a state can bear the id of the
 * thread that made it. */
static uint64_t find_runner(PyReader *reader, uint64_t state)
{
	const PyLayout *layout = reader->layout;
	uint64_t top = state ? py_read_word(reader, state + layout->thread.frame) : 0;

	if (layout->cframe.root && top == state + layout->cframe.root)
		top = py_read_word(reader, top + layout->cframe.frame);
	return top ? py_read_word(reader, state + layout->thread.pthread) : 0;
}

/* For a sleeper whose thread pointer nothing else has revealed, such as musl's main thread. */
static uint64_t find_pthread(PyThreads *threads, pid_t own_tid)
{
	PyStateCursor cursor = { .runtime = threads->runtime };

	while (py_state_cursor_next(&cursor, threads->reader)) {
		uint64_t pthread = find_runner(threads->reader, cursor.state),
		         words[TCB_BYTES / WORD_BYTES];
		size_t count = G_N_ELEMENTS(words);
		Tcb tcb;

		/* musl's is shorter, and may end where its mapping does. */
		if (!py_read(threads->reader, pthread, words, sizeof words))
			count = MIN(count, (PAGE_BYTES - pthread % PAGE_BYTES) / WORD_BYTES);
		if (py_read(threads->reader, pthread, words, count * WORD_BYTES) &&
		    tcb_parse(words, count, pthread, &tcb) && tcb.own_tid == own_tid)
			return pthread;
	}
	return 0;
}

/* This spares the threads of C libraries a search of all states in each sample. */
static bool may_be_in_interpreter(const PyThreads *threads, const Snapshot *snapshot)
{
	uint64_t start = threads->code_start, size = threads->code_end - start, word = 0;
	if (!snapshot)
		return true;

	for (uint64_t at = snapshot->stack_address; snapshot_read_word(snapshot, at, &word);
	     at += WORD_BYTES)
		if (word - start < size)
			return true;
	return false;
}

static bool has_subinterpreters(const PyThreads *threads)
{
	const PyLayout *layout = threads->reader->layout;
	uint64_t first = py_read_word(threads->reader, threads->runtime + layout->runtime.interpreters);

	return first && py_read_word(threads->reader, first + layout->interpreter.next);
}

/* Returns how many it has put into `states`. */
static size_t find_states(PyThreads *threads, uint64_t pthread, const Snapshot *snapshot,
                          uint64_t states[STATES_MOST])
{
	PyStateCursor cursor = { .runtime = threads->runtime };
	bool may_have_several = has_subinterpreters(threads);
	size_t count = 0;

	states[0] = know_thread(threads, pthread)->state;
	if (!may_have_several && find_runner(threads->reader, states[0]) == pthread)
		return 1;
	if (!may_be_in_interpreter(threads, snapshot))
		return 0;
	while (count < STATES_MOST && py_state_cursor_next(&cursor, threads->reader)) {
		uint64_t runner = find_runner(threads->reader, cursor.state);

		if (runner)
			know_thread(threads, runner)->state = cursor.state;
		if (runner == pthread)
			states[count++] = cursor.state;
		if (count > 0 && !may_have_several && cursor.steps <= NEWEST_STATES)
			break;
	}
	return count;
}

bool py_threads_has_state(PyThreads *threads, pid_t tid, uint64_t pthread)
{
	PyReader *reader = threads->reader;
	PyStateCursor cursor = { .runtime = threads->runtime };

	py_reader_begin(reader, tid, NULL);
	while (py_state_cursor_next(&cursor, reader))
		if (py_read_word(reader, cursor.state + reader->layout->thread.pthread) == pthread)
			return true;
	return false;
}

void py_threads_prepare(PyThreads *threads, pid_t tid, uint64_t pthread)
{
	PyReader *reader = threads->reader;
	KnownThread *known = g_hash_table_lookup(threads->known, GSIZE_TO_POINTER(pthread));
	if (!known || !known->state)
		return;

	py_reader_begin(reader, tid, NULL);
	py_reader_fetch(reader, known->plan);
	uint64_t top = py_read_word(reader, known->state + reader->layout->thread.frame);

	py_raw_stack_free(py_raw_stack_read(reader, NULL, &top, 1));
}

static PyRawStack *read_states(PyThreads *threads, const StillThread *thread, uint64_t pthread)
{
	PyReader *reader = threads->reader;
	uint64_t states[STATES_MOST], tops[STATES_MOST];
	size_t count = find_states(threads, pthread, thread->snapshot, states);

	for (size_t i = 0; i < count; i++)
		tops[i] = py_prologue_find_top(&threads->prologue, reader, thread->registers, states[i]);
	return count > 0 ? py_raw_stack_read(reader, threads->codes, tops, count) : NULL;
}

PyRawStack *py_threads_read(PyThreads *threads, const StillThread *thread)
{
	PyReader *reader = threads->reader;
	uint64_t pthread = thread->thread_pointer;

	if (!pthread && may_be_in_interpreter(threads, thread->snapshot)) {
		py_reader_begin(reader, thread->tid, thread->snapshot);
		pthread = find_pthread(threads, thread->own_tid);
	}
	if (!pthread)
		return NULL;
	if (g_hash_table_size(threads->known) >= KNOWN_MOST)
		g_hash_table_remove_all(threads->known);
	KnownThread *known = know_thread(threads, pthread);
	GArray *plan = known->plan;
	uint64_t remembered = known->state;

	py_reader_begin(reader, thread->tid, thread->snapshot);
	py_reader_fetch(reader, plan);
	PyRawStack *raw = read_states(threads, thread, pthread);

	/* A state that has been freed can still bear the pointer, which the next thread then gets. */
	if (!raw && remembered && known->state == remembered) {
		known->state = 0;
		raw = read_states(threads, thread, pthread);
	}
	py_reader_update_plan(reader, plan);
	return raw;
}

PyStack *py_threads_resolve(PyThreads *threads, pid_t tid, PyRawStack *raw)
{
	py_reader_begin(threads->reader, tid, NULL);
	return py_raw_stack_resolve(raw, threads->reader, threads->codes);
}
