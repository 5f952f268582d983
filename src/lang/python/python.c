#include "lang/python/python.h"

#include "lang/python/process.h"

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
	                  module_set_add_named(host->modules, host->maps->tid, "[python]"));
	return process;
}

static void python_close(void *state)
{
	PyProcess *process = state;

	py_threads_free(process->threads);
	py_weaver_free(process->weaver);
	g_free(process);
}

static void *python_capture(void *state, const StillThread *thread)
{
	PyStack *stack = py_threads_read_stack(((PyProcess *)state)->threads, thread);

	if (stack)
		stack->is_in_call = thread->is_in_call;
	return stack;
}

static void python_free_capture(void *captured)
{
	py_stack_free(captured);
}

static void python_weave(void *state, const void *captured, CallChain *chain)
{
	if (captured)
		py_weave(((PyProcess *)state)->weaver, captured, chain);
}

const Language python_language = {
	.is_in = python_is_in,
	.open = python_open,
	.close = python_close,
	.capture = python_capture,
	.free_capture = python_free_capture,
	.weave = python_weave,
};
