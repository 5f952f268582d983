#include "lang/python/python.h"

#include "lang/python/gc.h"
#include "lang/python/process.h"
#include "lang/python/waits.h"
#include "os/procfs.h"

static bool python_is_in(Module *module)
{
	return py_layout_find_runtime(module->elf) != 0;
}

static const char *const refusals[] = {
	[PY_BUILD_UNKNOWN_VERSION] = "Python's functions are not shown, only the interpreter's: it is "
	                             "not known to be a release of CPython from 3.9 to 3.14.",
	[PY_BUILD_TRACES_REFERENCES] =
	    "Python's functions are not shown, only the interpreter's: it was "
	    "built with --with-trace-refs.",
};

static char *read_program(pid_t tid)
{
	g_autofree char *link = procfs_program_link(tid);

	return g_file_read_link(link, NULL);
}

/* The process's parent if that runs the same program; else 0. */
static pid_t find_forker(pid_t tid)
{
	pid_t parent = (pid_t)procfs_status_number(tid, "PPid");
	g_autofree char *own = read_program(tid), *other = read_program(parent);

	return own && g_strcmp0(own, other) == 0 ? parent : 0;
}

static void *python_open(const RuntimeHost *host, const CodeMapping *code)
{
	PyLayout layout;
	PyBuild build = py_layout_find(code->module->elf, &layout);
	if (build != PY_BUILD_KNOWN) {
		g_ptr_array_add(host->notes, (void *)(uintptr_t)refusals[build]);
		return NULL;
	}
	PyProcess *process = g_new(PyProcess, 1);

	*process = (PyProcess){ layout, code->bias + py_layout_find_runtime(code->module->elf),
		                    .code = *code };
	process->threads = py_threads_new(&process->layout, process->runtime, code);
	process->weaver =
	    py_weaver_new(&process->layout, code->module,
	                  module_set_add_named(host->modules, host->maps->tid, "[python]"),
	                  find_forker(host->maps->tid));
	process->gils = py_gils_new(&process->layout, process->runtime);
	process->copies = py_copies_new(&process->layout, process->runtime);
	process->names.runtime = process->runtime;
	process->reader = py_reader_new(&process->layout);
	return process;
}

static void python_close(void *state)
{
	PyProcess *process = state;

	py_threads_free(process->threads);
	py_weaver_free(process->weaver);
	py_gils_free(process->gils);
	py_copies_free(process->copies);
	py_reader_free(process->reader);
	g_free(process);
}

static bool python_needs_stops(void *state, pid_t tid, uint64_t thread_pointer)
{
	return py_threads_has_state(((PyProcess *)state)->threads, tid, thread_pointer);
}

static void python_prepare(void *state, pid_t tid, uint64_t thread_pointer)
{
	py_threads_prepare(((PyProcess *)state)->threads, tid, thread_pointer);
}

typedef struct {
	pid_t tid;
	pid_t lasting_tid; /* of a thread that is less likely to exit soon */
	bool is_in_call;
	PyRawStack *raw; /* until the capture is finished */
	PyStack *stack;  /* from then on, unless it proves to be damaged */
} PyCapture;

static void *python_capture(void *state, const StillThread *thread)
{
	PyCapture capture = { thread->tid, thread->maps ? thread->maps->tid : thread->tid,
		                  thread->is_in_call,
		                  .raw = py_threads_read(((PyProcess *)state)->threads, thread) };

	return capture.raw ? g_memdup2(&capture, sizeof capture) : NULL;
}

static void python_finish_capture(void *state, void *captured)
{
	PyCapture *capture = captured;
	if (!capture->raw) /* the agent has copied it */
		return;

	capture->stack = py_threads_resolve(((PyProcess *)state)->threads, capture->tid, capture->raw);
	if (capture->stack) {
		capture->stack->tid = capture->lasting_tid;
		capture->stack->is_in_call = capture->is_in_call;
	}
	g_clear_pointer(&capture->raw, py_raw_stack_free);
}

static void python_free_capture(void *captured)
{
	PyCapture *capture = captured;

	py_raw_stack_free(capture->raw);
	py_stack_free(capture->stack);
	g_free(capture);
}

static void python_weave(void *state, const void *captured, CallChain *chain)
{
	const PyCapture *capture = captured;

	if (capture && capture->stack)
		py_weave(((PyProcess *)state)->weaver, capture->stack, chain);
}

static const char *python_name_wait(void *state G_GNUC_UNUSED, const CallChain *chain)
{
	return py_wait_name(chain);
}

static GlobalLock python_find_awaited_lock(void *state, pid_t tid, uint64_t futex)
{
	return py_gils_find_awaited(((PyProcess *)state)->gils, tid, futex);
}

static uint64_t python_find_held_lock(void *state, pid_t tid, uint64_t thread_pointer)
{
	return py_gils_find_held(((PyProcess *)state)->gils, tid, thread_pointer);
}

static char *python_name_thread(void *state, pid_t tid, uint64_t thread_pointer)
{
	PyProcess *process = state;

	py_reader_begin(process->reader, tid, NULL);
	return py_thread_name(&process->names, process->reader, thread_pointer);
}

static CopyGuide python_guide_copies(void *state, pid_t tid)
{
	PyProcess *process = state;

	py_reader_begin(process->reader, tid, NULL);
	return *py_copies_guide(process->copies, process->reader);
}

static void *python_read_copy(void *state, pid_t tid, ByteReader copy)
{
	PyProcess *process = state;

	py_reader_begin(process->reader, tid, NULL);
	PyCapture capture = { .stack = py_copies_read(process->copies, process->reader, copy) };

	return capture.stack ? g_memdup2(&capture, sizeof capture) : NULL;
}

const Language python_language = {
	.is_in = python_is_in,
	.open = python_open,
	.close = python_close,
	.needs_stops = python_needs_stops,
	.prepare = python_prepare,
	.capture = python_capture,
	.finish_capture = python_finish_capture,
	.free_capture = python_free_capture,
	.weave = python_weave,
	.gc = &py_gc_operations,
	.name_wait = python_name_wait,
	.find_awaited_lock = python_find_awaited_lock,
	.find_held_lock = python_find_held_lock,
	.name_thread = python_name_thread,
	.guide_copies = python_guide_copies,
	.read_copy = python_read_copy,
	.probe_refusal = "A Python function cannot have a probe, since it is interpreted and has no "
	                 "machine code of its own; only C functions can",
};
