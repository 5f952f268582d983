/* The Python frames of a thread. */
#pragma once

#include "lang/python/code.h"

typedef struct {
	uint32_t code;  /* an index in the stack's `codes` */
	int32_t offset; /* of its instruction, in bytes; negative before the first */
	/* An address in the C frame of the evaluation loop that runs it. 0 until 3.10, where each
	 * Python frame has such a C frame to itself. */
	uint64_t anchor;
} PyFrame;

typedef struct {
	GArray *frames;   /* PyFrame, innermost first; never empty */
	GPtrArray *codes; /* PyCode, in the order of their first frames */
	pid_t tid;        /* of a thread through which more can be read */
	bool is_in_call;  /* the thread was in a system call */
} PyStack;

/* A frame before its code object is known. */
typedef struct {
	uint32_t code, copy_index;
	uint64_t instruction, anchor;
} PyRawFrame;

/* Takes over `codes`. NULL if a frame does not fit its code. */
PyStack *py_stack_new(PyReader *reader, const PyRawFrame *frames, guint count, GPtrArray *codes);

/* Frames as they lie in the target, whose code objects may not be known yet. */
typedef struct PyRawStack PyRawStack;

/* The frames of one thread, which has a state for each interpreter that it is in. `tops` are what
 * the `frame` of each state points to. NULL if there are no frames, or if any is damaged. The
 * thread must not run meanwhile, unless `cache` is NULL, which makes this a trial, only to be
 * freed. */
PyRawStack *py_raw_stack_read(PyReader *reader, PyCodeCache *cache, const uint64_t *tops,
                              size_t count);
void py_raw_stack_free(PyRawStack *raw);

/* Does what need not keep the thread waiting, but must follow at once. NULL as above. */
PyStack *py_raw_stack_resolve(PyRawStack *raw, PyReader *reader, PyCodeCache *cache);
void py_stack_free(PyStack *stack);
