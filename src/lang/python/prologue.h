/* In 3.11 and 3.12 the evaluation loop begins by making its _PyCFrame the thread's, and only then
 * fills it in. A tenth of the samples of a short callback land there, and go by the one before. */
#pragma once

#include "lang/python/reader.h"

typedef struct {
	uint64_t start, end;  /* the code in which the _PyCFrame may be unfinished; empty if none */
	uint64_t frame_bytes; /* of the loop's C frame there */
} PyPrologue;

/* `code` is the interpreter's. */
PyPrologue py_prologue_find(const PyLayout *layout, const CodeMapping *code);

/* What the `frame` of a thread state points to, or the _PyCFrame before that if it may be
 * unfinished. `registers` are those of the state's thread. 0 if it is not known. */
uint64_t py_prologue_find_top(const PyPrologue *prologue, PyReader *reader,
                              const Registers *registers, uint64_t state);
