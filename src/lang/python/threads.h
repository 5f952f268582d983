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

/* Whether the thread has a state, and so can run Python. */
bool py_threads_has_state(PyThreads *threads, pid_t tid, uint64_t pthread);

/* A trial reading of a running thread, which brings into the caches what the real one needs. */
void py_threads_prepare(PyThreads *threads, pid_t tid, uint64_t pthread);

/* A sample's two halves: while the thread stands still, and just afterwards. Each gives NULL if the
 * thread runs no Python, or if its frames cannot be read. */
PyRawStack *py_threads_read(PyThreads *threads, const StillThread *thread);
PyStack *py_threads_resolve(PyThreads *threads, pid_t tid, PyRawStack *raw);

/* Goes through the thread states of all interpreters, the newest first. Begin with only `runtime`
 * set. The lists may be changing, so states can be missed or be garbage. */
typedef struct {
	uint64_t runtime, interpreter, state;
	guint steps;
} PyStateCursor;

bool py_state_cursor_next(PyStateCursor *cursor, PyReader *reader);
