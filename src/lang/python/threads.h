/* Finds the thread states that belong to a thread, and reads its frames. For the tracer's thread.
 */
#pragma once

#include "lang/base/language.h"
#include "lang/python/frames.h"

typedef struct PyThreads PyThreads;

/* `runtime` is the address of _PyRuntime, and `code` the interpreter's machine code. `layout` must
 * outlive the result. */
PyThreads *py_threads_new(const PyLayout *layout, uint64_t runtime, const CodeMapping *code);
void py_threads_free(PyThreads *threads);

/* NULL if the thread runs no Python, or if its frames cannot be read. */
PyStack *py_threads_read_stack(PyThreads *threads, const StillThread *thread);

/* Goes through the thread states of all interpreters, the newest first. Begin with only `runtime`
 * set. The lists may be changing, so states can be missed or be garbage. */
typedef struct {
	uint64_t runtime, interpreter, state;
	guint steps;
} PyStateCursor;

bool py_state_cursor_next(PyStateCursor *cursor, PyReader *reader);
