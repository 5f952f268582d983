/* The global interpreter lock (GIL): which futexes are its, and who holds it. From 3.12 each
 * interpreter of a process can have its own. For the tracer's thread. */
#pragma once

#include "lang/base/language.h"
#include "lang/python/reader.h"

typedef struct PyGils PyGils;

/* `runtime` is the address of _PyRuntime. `layout` must outlive the result. */
PyGils *py_gils_new(const PyLayout *layout, uint64_t runtime);
void py_gils_free(PyGils *gils);

/* As the operations of lang/base/language.h. */
GlobalLock py_gils_find_awaited(PyGils *gils, pid_t tid, uint64_t futex);
uint64_t py_gils_find_held(PyGils *gils, pid_t tid, uint64_t pthread);
