/* The names that the module `threading` has for threads. For the tracer's thread. */
#pragma once

#include "lang/python/reader.h"

/* What has been found of that module. Begin with only `runtime` set, to the address of _PyRuntime.
 */
typedef struct {
	uint64_t runtime;
	uint64_t threads;         /* threading._active, from each pthread_t to its Thread; or 0 */
	uint64_t modules_in_vain; /* the size of sys.modules when the module was last not in it */
} PyThreadNames;

/* A copy of the name, or NULL if the thread has none. The target may be running. */
char *py_thread_name(PyThreadNames *names, PyReader *reader, uint64_t pthread);
