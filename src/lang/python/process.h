/* CPython in one process: the state that the operations of its Language share. */
#pragma once

#include "lang/python/copied_frames.h"
#include "lang/python/gil.h"
#include "lang/python/thread_names.h"
#include "lang/python/threads.h"
#include "lang/python/weave.h"

typedef struct {
	PyLayout layout;
	uint64_t runtime; /* the address of _PyRuntime */
	CodeMapping code; /* of the module that holds it */
	PyThreads *threads;
	PyWeaver *weaver;
	PyGils *gils;
	PyCopies *copies;
	PyThreadNames names;
	PyReader *reader; /* for the tracer's thread, between samples */
} PyProcess;
