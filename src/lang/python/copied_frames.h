/* cgattach's side of module/runtime/python_copy.h. For the tracer's thread. */
#pragma once

#include "lang/python/frames.h"
#include "module/runtime/python_copy.h"

typedef struct PyCopies PyCopies;

/* `runtime` is the address of _PyRuntime. */
PyCopies *py_copies_new(const PyLayout *layout, uint64_t runtime);
void py_copies_free(PyCopies *copies);

/* What the agent should go by now. It turns copying off until the interpreter has started, once
 * that shuts down, and under musl. Ask again and again. */
const CopyGuide *py_copies_guide(PyCopies *copies, PyReader *reader);

/* The frames of a copy; NULL if it is damaged. A thread's copies must come in their order. */
PyStack *py_copies_read(PyCopies *copies, PyReader *reader, ByteReader copy);
