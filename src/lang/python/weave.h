/* Puts Python's frames among the native ones. For the collector's thread. */
#pragma once

#include "lang/python/frames.h"

typedef struct PyWeaver PyWeaver;

/* `interpreter` holds CPython, and `named` takes the frames. `layout` must outlive the result.
 * `parent` is as for py_qualify_names. */
PyWeaver *py_weaver_new(const PyLayout *layout, Module *interpreter, Module *named, pid_t parent);
void py_weaver_free(PyWeaver *weaver);

/* Also hides the interpreter's own frames, and those of the C library that it called. */
void py_weave(PyWeaver *weaver, const PyStack *stack, CallChain *chain);
